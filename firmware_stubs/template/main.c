/* A cart-pole's main loop for a new board. Put in your rig's figures, and write what board.h declares. */
#include <math.h>
#include <stddef.h>

#include "board.h"
#include "rl_cart.h"

#define HALF_RAIL 0.4f
#define METRES_PER_COUNT 5e-5f
#define POLE_COUNTS 2400
#define STEP_US 1000u

static const rl_cart_config CART = {
    .metres_per_count = METRES_PER_COUNT,
    .half_rail = HALF_RAIL,
    .acceleration = 16.0f,
    .drag = 11.8f,
    .sway = 0.036f,
    .delay = 0.01f,
    .smoothing = 0.004f,
    .pole_counts = POLE_COUNTS,
};

static const rl_channel CHANNELS[] = {
    {"cart.position", "m", METRES_PER_COUNT, 0, -HALF_RAIL, HALF_RAIL, RL_COUNTER},
    {"pole.angle", "rad", 6.2831853f / POLE_COUNTS, 0, -INFINITY, INFINITY, RL_COUNTER},
    {"cart.drive", "1", 0, 0, -1, 1, 0},
};

static void describe(void *port, uint8_t index, rl_channel *channel)
{
    (void)port;
    *channel = CHANNELS[index];
}

static void send(void *port, const uint8_t *frame, uint8_t length)
{
    (void)port;
    board_send(frame, length);
}

static const rl_board BOARD = {"my-cartpole", 2, 1, 2 * STEP_US, describe, send, NULL, 0, NULL};

int main(void)
{
    static rl_core core;
    static rl_cart cart;
    board_init();
    uint32_t stepped_us = board_micros();
    if (!rl_init(&core, &BOARD, stepped_us))
        return 1;
    for (;;) {
        uint32_t now_us = board_micros();
        int byte = board_receive(); /* one a pass, so that a flood cannot starve the rest */
        if (byte >= 0)
            rl_receive(&core, (uint8_t)byte, now_us);
        if (board_emergency_stop())
            rl_fault(&core, RL_FAULT_EMERGENCY_STOP);
        if (rl_sample_due(&core, now_us)) {
            int32_t counts[] = {board_cart_count(), board_pole_count()};
            rl_send_sample(&core, counts, now_us);
        }
        if (now_us - stepped_us >= STEP_US) {
            rl_cart_inputs inputs = {board_cart_count(), board_pole_count(), board_end_stop()};
            stepped_us = now_us;
            rl_poll(&core, now_us);
            float share = rl_cart_step(&cart, &CART, &core, &inputs, now_us);
            board_drive(core.drive_on, share);
            board_lamp(core.cue);
            board_feed_watchdog();
        }
    }
}

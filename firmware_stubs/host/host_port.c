/* The port that runs on a computer, as a shared library. Its pins and its UART are a struct that the
 * emulator (robotrl_sim/firmware.py) reads and writes, and its clock is whatever the emulator says. */
#include <stddef.h>
#include <string.h>

#include "rl_cart.h"

#define MAX_SENSORS 58

typedef struct {
    int32_t counts[MAX_SENSORS];
    float outputs[RL_MAX_ACTUATORS]; /* from -1 to 1 */
    uint32_t sample_in_us;           /* until the next sample is due; UINT32_MAX without a session */
    uint32_t sent_length;
    uint8_t sent[4096];
    uint8_t end_stop, fault_input;
    uint8_t armed, drive_on, fault, cue;
} host_pins;

typedef struct {
    host_pins pins; /* first, so that the emulator can find it */
    rl_board board;
    rl_core core;
    rl_cart cart;
    const rl_channel *channels;
    const rl_cart_config *cart_config;
} host;

static void describe(void *port, uint8_t index, rl_channel *channel)
{
    *channel = ((host *)port)->channels[index];
}

static void send(void *port, const uint8_t *frame, uint8_t length)
{
    host_pins *pins = &((host *)port)->pins;
    if (pins->sent_length + length <= sizeof pins->sent) {
        memcpy(pins->sent + pins->sent_length, frame, length);
        pins->sent_length += length;
    }
}

/* Position actuators, whose safe state is to stay where they are. */
static void hold_or_follow(host *self)
{
    rl_core *core = &self->core;
    core->drive_on = core->drive_on || core->commanded;
    for (uint8_t index = 0; core->commanded && index < self->board.actuators; index++)
        self->pins.outputs[index] = (float)core->command[index] / RL_FULL_SCALE;
}

size_t host_size(void)
{
    return sizeof(host);
}

/* The caller keeps what the pointers name alive. Without `cart_config`, the actuators are positions. */
bool host_boot(host *self, const char *identity, const rl_channel *channels, uint8_t sensors,
               uint8_t actuators, uint32_t min_period_us, const rl_cart_config *cart_config,
               uint32_t first_seq, uint32_t now_us)
{
    memset(self, 0, sizeof *self);
    self->board = (rl_board){identity, sensors, actuators, min_period_us, describe, send, self};
    self->channels = channels;
    self->cart_config = cart_config;
    bool fits = rl_init(&self->core, &self->board, now_us);
    self->core.sample_seq = first_seq;
    return fits;
}

/* One pass of a board's main loop, with the bytes that have come in. */
void host_pass(host *self, const uint8_t *received, size_t length, uint32_t now_us)
{
    host_pins *pins = &self->pins;
    rl_core *core = &self->core;
    pins->sent_length = 0;
    for (size_t at = 0; at < length; at++)
        rl_receive(core, received[at], now_us);
    if (pins->fault_input)
        rl_fault(core, pins->fault_input);
    rl_poll(core, now_us);
    if (self->cart_config) {
        rl_cart_inputs inputs = {pins->counts[0], pins->counts[1], pins->end_stop != 0};
        pins->outputs[0] = rl_cart_step(&self->cart, self->cart_config, core, &inputs, now_us);
    } else {
        hold_or_follow(self);
    }
    if (rl_sample_due(core, now_us))
        rl_send_sample(core, pins->counts, now_us);
    pins->sample_in_us = core->period_us ? core->due_us - now_us : UINT32_MAX;
    pins->armed = core->armed;
    pins->drive_on = core->drive_on;
    pins->fault = core->fault;
    pins->cue = core->cue;
}

/* The port that runs on a computer, as a shared library. Its pins and its UART are a struct that the
 * emulator (robotrl_sim/firmware.py) reads and writes, and its clock is whatever the emulator says. */
#include <stddef.h>
#include <string.h>

#include "rl_cart.h"
#include "rl_legs.h"

#define MAX_SENSORS 58

typedef struct {
    int32_t counts[MAX_SENSORS];
    float outputs[RL_MAX_ACTUATORS]; /* from -1 to 1 */
    uint32_t sample_in_us;           /* until the next sample is due; UINT32_MAX without a session */
    uint32_t sent_length;
    uint8_t sent[4096];
    uint8_t end_stop, fault_input;
    uint8_t armed, drive_on, fault, cue;
    uint8_t legs_on, stage;
    uint16_t session;
} host_pins;

/* The emulator keeps this alive, with all that it points to. */
typedef struct {
    const char *identity;
    const rl_channel *channels;
    const rl_point *shape;
    const rl_cart_config *cart; /* at most one of these two */
    const rl_legs_config *legs;
    uint32_t min_period_us;
    uint8_t sensors, actuators, points;
} host_setup;

typedef struct {
    host_pins pins; /* first, so that the emulator can find it */
    const host_setup *setup;
    rl_board board;
    rl_core core;
    rl_cart cart;
    rl_legs legs;
} host;

static void describe(void *port, uint8_t index, rl_channel *channel)
{
    *channel = ((host *)port)->setup->channels[index];
}

static void locate(void *port, uint8_t index, rl_point *point)
{
    *point = ((host *)port)->setup->shape[index];
}

static void send(void *port, const uint8_t *frame, uint8_t length)
{
    host_pins *pins = &((host *)port)->pins;
    if (pins->sent_length + length <= sizeof pins->sent) {
        memcpy(pins->sent + pins->sent_length, frame, length);
        pins->sent_length += length;
    }
}

static void step_cart(host *self, uint32_t now_us)
{
    host_pins *pins = &self->pins;
    rl_cart_inputs inputs = {pins->counts[0], pins->counts[1], pins->end_stop != 0};
    pins->outputs[0] = rl_cart_step(&self->cart, self->setup->cart, &self->core, &inputs, now_us);
}

static void step_legs(host *self, uint32_t now_us)
{
    host_pins *pins = &self->pins;
    if (pins->end_stop)
        self->core.touched = true;
    rl_legs_step(&self->legs, self->setup->legs, &self->core, now_us);
    for (uint8_t index = 0; index < self->board.actuators; index++)
        pins->outputs[index] = (float)self->legs.goals[index] / RL_FULL_SCALE;
    pins->legs_on = self->legs.legs_on;
    pins->stage = self->legs.stage;
}

size_t host_size(void)
{
    return sizeof(host);
}

bool host_boot(host *self, const host_setup *setup, uint32_t first_seq, uint32_t now_us)
{
    memset(self, 0, sizeof *self);
    self->setup = setup;
    self->board = (rl_board){setup->identity, setup->sensors, setup->actuators, setup->min_period_us,
                             describe, send, self, setup->points, locate};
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
    if (self->setup->cart)
        step_cart(self, now_us);
    else if (self->setup->legs)
        step_legs(self, now_us);
    if (rl_sample_due(core, now_us))
        rl_send_sample(core, pins->counts, now_us);
    pins->sample_in_us = core->period_us ? core->due_us - now_us : UINT32_MAX;
    pins->armed = core->armed;
    pins->drive_on = core->drive_on;
    pins->fault = core->fault;
    pins->cue = core->cue;
    pins->session = core->session;
}

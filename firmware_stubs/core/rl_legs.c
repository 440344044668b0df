#include "rl_legs.h"

#include <string.h>

#define FRAME_MS 20          /* between two pulses to a hobby servo */
#define RUNNING_MS 250       /* a command's expiry, and the time between a run's steps */
#define WHOLE INT32_C(32768) /* of a ramp; times the widest move, it still fits in 32 bits */

static void enter(rl_legs *legs, uint8_t stage)
{
    legs->stage = stage;
    legs->stage_ms = 0;
    legs->still_ms = 0;
}

static void keep_time(rl_legs *legs, uint32_t now_us)
{
    uint32_t ms = (now_us - legs->then_us) / 1000u;
    legs->then_us += ms * 1000u;
    if (ms > FRAME_MS) /* a port that stalled must not make up for it with a jump */
        ms = FRAME_MS;
    legs->stage_ms = (uint16_t)(legs->stage_ms + ms < UINT16_MAX ? legs->stage_ms + ms : UINT16_MAX);
    legs->still_ms = (uint8_t)(legs->still_ms + ms < FRAME_MS ? legs->still_ms + ms : FRAME_MS);
    legs->running_ms = (uint8_t)(legs->running_ms > ms ? legs->running_ms - ms : 0);
}

/* A servo without feedback rushes to its first goal, so that is where a lying robot's joint already is. */
static void wake_next_leg(rl_legs *legs, const rl_legs_config *config, uint8_t servos)
{
    if (legs->legs_on >= config->legs) {
        enter(legs, RL_FOLLOWING);
        return;
    }
    for (uint8_t index = 0; legs->legs_on == 0 && index < servos; index++)
        legs->goals[index] = config->servos[index].rest;
    legs->legs_on++;
    enter(legs, RL_WAKING);
}

/* The time that the goals stood still may be spent at once, so a command within the cap is not delayed.
 * Returns how far the goal moved. */
static int32_t approach(rl_legs *legs, uint8_t index, int16_t target, uint16_t speed)
{
    int32_t most = (int32_t)speed * legs->still_ms, move = (int32_t)target - legs->goals[index];
    move = move > most ? most : move < -most ? -most : move;
    legs->goals[index] = (int16_t)(legs->goals[index] + move);
    return move < 0 ? -move : move;
}

static void follow(rl_legs *legs, const rl_legs_config *config, const rl_core *core)
{
    bool gentle = legs->stage_ms < config->gentle_ms, moved = false;
    for (uint8_t index = 0; index < core->board->actuators; index++) {
        const rl_servo *servo = &config->servos[index];
        int32_t move = approach(legs, index, core->command[index], gentle ? servo->gentle_speed : servo->top_speed);
        moved = moved || move != 0;
        if (move > (int32_t)servo->run_speed * legs->still_ms)
            legs->running_ms = RUNNING_MS;
    }
    if (moved)
        legs->still_ms = 0;
}

/* A running robot whose legs froze would vault over its front feet. */
static void crouch(rl_legs *legs, const rl_legs_config *config, uint8_t servos)
{
    bool there = true;
    for (uint8_t index = 0; index < servos; index++) {
        const rl_servo *servo = &config->servos[index];
        approach(legs, index, servo->crouch, servo->top_speed);
        there = there && legs->goals[index] == servo->crouch;
    }
    legs->still_ms = 0;
    if (there)
        enter(legs, RL_HOLDING);
}

static void lie_down(rl_legs *legs, const rl_legs_config *config, uint8_t servos)
{
    bool down = legs->stage_ms >= config->lie_down_ms;
    int32_t share = down ? WHOLE : WHOLE * legs->stage_ms / config->lie_down_ms;
    for (uint8_t index = 0; index < servos; index++) {
        int32_t move = (int32_t)config->servos[index].rest - legs->held[index];
        legs->goals[index] = (int16_t)(legs->held[index] + move * share / WHOLE);
    }
    if (legs->stage_ms >= (uint32_t)config->lie_down_ms + FRAME_MS) { /* the last goal has been sent */
        legs->legs_on = 0;
        enter(legs, RL_LIMP);
    }
}

void rl_legs_step(rl_legs *legs, const rl_legs_config *config, rl_core *core, uint32_t now_us)
{
    uint8_t servos = core->board->actuators, stage = legs->stage;
    keep_time(legs, now_us);
    if (core->commanded) {
        if (stage == RL_FOLLOWING)
            follow(legs, config, core);
        else if (stage != RL_WAKING || legs->stage_ms >= config->wake_ms)
            wake_next_leg(legs, config, servos);
    } else if (stage == RL_WAKING || stage == RL_FOLLOWING) {
        enter(legs, legs->running_ms ? RL_CROUCHING : RL_HOLDING);
    } else if (stage == RL_CROUCHING) {
        crouch(legs, config, servos);
    } else if (stage == RL_HOLDING && legs->stage_ms >= config->hold_ms) {
        memcpy(legs->held, legs->goals, sizeof legs->held);
        enter(legs, RL_LYING_DOWN);
    } else if (stage == RL_LYING_DOWN) {
        lie_down(legs, config, servos);
    }
    core->drive_on = legs->legs_on != 0;
}

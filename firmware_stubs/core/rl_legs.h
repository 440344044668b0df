/* Legs on position servos: a start without a snap, a cap on speed, and the safe state that lays the robot down.
 * Every actuator is a servo. Angles are in a command's counts, so -RL_FULL_SCALE and RL_FULL_SCALE are its limits. */
#ifndef RL_LEGS_H
#define RL_LEGS_H

#include "rl_core.h"

typedef struct {
    int16_t rest;          /* its angle when the robot lies with its legs folded */
    int16_t crouch;        /* and when it stops from a run: as low, with the feet further out and back */
    uint16_t top_speed;    /* counts a millisecond */
    uint16_t gentle_speed; /* the same, just after arming */
    uint16_t run_speed;    /* the same: a goal that moves faster means that the robot runs */
    uint8_t leg;           /* from 0: legs are switched on in this order */
} rl_servo;

typedef struct {
    const rl_servo *servos; /* one an actuator */
    uint8_t legs;
    uint16_t wake_ms;   /* for each leg to reach the rest pose */
    uint16_t gentle_ms; /* for which `gentle_speed` is the cap */
    uint16_t hold_ms, lie_down_ms;
} rl_legs_config;

enum { RL_LIMP, RL_WAKING, RL_FOLLOWING, RL_CROUCHING, RL_HOLDING, RL_LYING_DOWN };

/* All zeros is a limp robot. */
typedef struct {
    /* For the port to read: a servo is sent its goal if its `leg` is below `legs_on`, and else has no torque. */
    int16_t goals[RL_MAX_ACTUATORS];
    uint8_t legs_on;
    uint8_t stage;

    int16_t held[RL_MAX_ACTUATORS]; /* where lying down began */
    uint16_t stage_ms;              /* stops at its largest value */
    uint8_t still_ms;               /* since a goal last moved, up to one servo frame */
    uint8_t running_ms;             /* for which the robot still counts as running */
    uint32_t then_us;
} rl_legs;

/* Call after rl_poll, at least every 5 ms. Sets the goals and core->drive_on. */
void rl_legs_step(rl_legs *legs, const rl_legs_config *config, rl_core *core, uint32_t now_us);

#endif

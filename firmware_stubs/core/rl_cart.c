#include "rl_cart.h"

#include <math.h>

#define TURN 6.2831853f
#define SURE 0.85f          /* the share of the configured braking that the guard counts on */
#define MARGIN 0.01f        /* of the half rail: the guard brakes fully to keep this much clear */
#define BAND 0.01f          /* of the half rail: over this much, the allowed drive falls from full to none */
#define SPIN_GAIN 40.0f     /* rad/s^2 that gravity and braking may add to the pole */
#define BRAKE_RATE 20.0f    /* 1/s. Any faster and encoder noise leaves a slick cart drifting */
#define COASTING_DRAG 4.0f  /* 1/s: with less, friction cannot be left to take the pole's momentum */
#define REST_SPEED 0.02f    /* m/s */
#define RETREAT_SPEED 0.25f /* m/s */
#define RUNAWAY_SPEED 0.2f  /* m/s gained while braking */
#define HOLD_SECONDS 0.3f
#define GIVE_UP_SECONDS 4.0f

static float clamp(float value, float low, float high)
{
    return value < low ? low : value > high ? high : value;
}

static float magnitude(float value)
{
    return value < 0 ? -value : value;
}

static float reaction_time(const rl_cart_config *config)
{
    return config->delay + config->smoothing;
}

/* Updates positions and speeds, and returns the seconds since the last call. */
static float track(rl_cart *cart, const rl_cart_config *config, const rl_cart_inputs *inputs, uint32_t now_us)
{
    float dt = (float)(now_us - cart->then_us) * 1e-6f, radians = TURN / (float)config->pole_counts;
    int32_t turned = (int32_t)((uint32_t)inputs->pole - (uint32_t)cart->pole);
    cart->pole_phase = (cart->pole_phase + turned % config->pole_counts) % config->pole_counts;
    float position = (float)inputs->cart * config->metres_per_count;
    float centre = position + config->sway * (float)sinf((float)cart->pole_phase * radians);
    if (cart->tracking) {
        float gain = 1 / (config->smoothing + dt);
        cart->speed += gain * (position - cart->position - cart->speed * dt);
        cart->centre_speed += gain * (centre - cart->centre - cart->centre_speed * dt);
        cart->spin += gain * ((float)turned * radians - cart->spin * dt);
    }
    cart->position = position;
    cart->centre = centre;
    cart->pole = inputs->pole;
    cart->then_us = now_us;
    cart->tracking = true;
    return dt;
}

/* How far a mass gets if driven on for the reaction time and then braked, with `pull` against the brake. */
static float overrun(const rl_cart_config *config, float speed, float pull)
{
    float reaction = reaction_time(config), drag = SURE * config->drag;
    float gain = (config->acceleration + pull - drag * speed) * reaction / (1 + drag * reaction / 2);
    float peak = speed + gain;
    if (peak <= 0)
        return 0;
    /* Counting half the drag at the peak speed overstates the exact distance, and needs no logarithm. */
    float braking = SURE * config->acceleration - pull + drag * peak / 2;
    float distance = (speed + gain / 2) * reaction + peak * peak / (2 * braking);
    return distance > 0 ? distance : 0;
}

/* The most drive allowed towards the end on `side`, which is 1 or -1. */
static float allowed(const rl_cart *cart, const rl_cart_config *config, float side)
{
    /* Whatever the pole does, the cart stays within `sway` of the centre of mass. */
    float furthest = side * cart->centre + overrun(config, side * cart->centre_speed, 0) + config->sway;
    /* While the drive can overpower the pole, the cart itself can be stopped, which leaves more rail. */
    float seconds = reaction_time(config) + magnitude(cart->speed) / config->acceleration;
    float spin = magnitude(cart->spin) + SPIN_GAIN * seconds, pull = config->sway * spin * spin;
    if (pull < 0.9f * SURE * config->acceleration) {
        float own = side * cart->position + overrun(config, side * cart->speed, pull);
        furthest = own < furthest ? own : furthest;
    }
    return clamp((1 - MARGIN - BAND - furthest / config->half_rail) / BAND, -1, 1);
}

static float guard(const rl_cart *cart, const rl_cart_config *config, float drive, bool end_stop)
{
    float near = cart->position < 0 ? -1.0f : 1.0f, most = allowed(cart, config, near);
    if (end_stop && most > 0)
        most = 0;
    float outward = near * drive, least = -allowed(cart, config, -near);
    outward = outward < least ? least : outward;
    return near * (outward > most ? most : outward);
}

static bool hangs_still(const rl_cart *cart, const rl_cart_config *config)
{
    float turns = magnitude((float)cart->pole_phase / (float)config->pole_counts);
    return magnitude(turns - 0.5f) < 0.03f && magnitude(cart->spin) < 1.5f;
}

/* The safe state. Returns the drive, and switches it off when done. */
static float come_to_rest(rl_cart *cart, const rl_cart_config *config, rl_core *core, float dt)
{
    /* Once let go, a slick cart would drift off with its pole's momentum, so that is what is stopped. */
    bool coasts = config->drag < COASTING_DRAG;
    float speed = coasts ? cart->centre_speed : cart->speed, place = coasts ? cart->centre : cart->position;
    if (cart->stopping == 0) {
        cart->held = cart->room = 0;
        cart->last_speed = speed;
    }
    cart->stopping += dt;

    /* A swinging pole moves the unpowered cart, so it is parked with room for that. */
    if (!hangs_still(cart, config)) {
        float room = config->sway * (coasts ? 3 : 1.2f + magnitude(cart->spin) / config->drag);
        cart->room = room > cart->room ? clamp(room, 0, config->half_rail / 2) : cart->room;
    }
    float wanted = 0;
    if (cart->room > 0 && cart->held == 0 && magnitude(place) > config->half_rail - cart->room)
        wanted = place < 0 ? RETREAT_SPEED : -RETREAT_SPEED;
    else if (cart->held > 0 || magnitude(speed) < REST_SPEED || speed * cart->last_speed < 0)
        cart->held += dt;
    cart->last_speed = speed;

    /* With the motor or its encoder wired backwards, braking speeds the cart up. */
    float excuse = config->acceleration * reaction_time(config) + 2 * config->sway * magnitude(cart->spin);
    bool runaway = magnitude(cart->centre_speed) > cart->driven_speed + excuse + RUNAWAY_SPEED;
    if (runaway || cart->stopping > GIVE_UP_SECONDS) {
        rl_fault(core, RL_FAULT_BRAKE);
        core->drive_on = false;
    }
    if (cart->held >= HOLD_SECONDS)
        core->drive_on = false;
    float rate = clamp(0.5f / reaction_time(config), 0, BRAKE_RATE);
    return clamp((rate * (wanted - speed) + config->drag * wanted) / config->acceleration, -1, 1);
}

float rl_cart_step(rl_cart *cart, const rl_cart_config *config, rl_core *core, const rl_cart_inputs *inputs,
                   uint32_t now_us)
{
    float dt = track(cart, config, inputs, now_us), drive = 0;
    if (inputs->end_stop)
        core->touched = true;
    if (core->commanded) {
        core->drive_on = true;
        cart->stopping = 0;
        drive = (float)core->command[0] / RL_FULL_SCALE;
    } else if (core->drive_on) {
        drive = come_to_rest(cart, config, core, dt);
    }
    drive = core->drive_on ? guard(cart, config, drive, inputs->end_stop) : 0;
    if (core->commanded || drive * cart->centre_speed > 0)
        cart->driven_speed = magnitude(cart->centre_speed);
    return drive;
}

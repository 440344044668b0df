/* What a new board must supply. Write these in a board.c for your chip. None of them may wait. */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stdint.h>

/* Leaves the drive off. Starts the UART (8N1), the encoders, a microsecond timer and the chip's watchdog. */
void board_init(void);
uint32_t board_micros(void);
void board_feed_watchdog(void);

/* The next byte received, or -1. */
int board_receive(void);
/* Queues all of the frame, or none of it if there is no room. */
void board_send(const uint8_t *frame, uint8_t length);

/* Counts from the rail's centre, rising with positive drive. */
int32_t board_cart_count(void);
/* Counts from upright, rising as the pole leans that way. Hanging is half a turn. */
int32_t board_pole_count(void);
bool board_end_stop(void);
bool board_emergency_stop(void);

/* `share` is from -1 to 1. When `on` is false, disable the driver and stop any step pulses. */
void board_drive(bool on, float share);
/* Shows RL_CUE_NONE, RL_CUE_LIFT or RL_CUE_STEADY. */
void board_lamp(uint8_t cue);

#endif

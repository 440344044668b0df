"""A calibrated cart-pole board: the firmware with the simulated plant on its pins."""

from robotrl_drivers.protocol import Description
from robotrl_sim.emulated_board import PASS_US, EmulatedBoard
from robotrl_sim.firmware import CartConfig, Firmware
from robotrl_sim.plant import Plant
from robotrl_sim.settings import CartPoleSettings

IDENTITY = "emulated-cartpole"
_WEAKEST_DRIVE = 0.1  # m/s²: a board is set up for a motor that works, even if this one does not


class CartPoleBoard(EmulatedBoard):
    def __init__(self, settings: CartPoleSettings, seed: int) -> None:
        self.plant = Plant(settings, seed)
        self._stepper = settings.drive == "stepper"
        self._scales = [sensor.resolution for sensor in self.plant.sensors]
        self._drive, self._drive_on = 0.0, 0
        sensors = [Description(sensor, counter=True) for sensor in self.plant.sensors]
        actuators = [Description(self.plant.actuator)]
        super().__init__(
            Firmware(IDENTITY, sensors, actuators, _calibration(settings, self.plant)), self.plant
        )
        self._counts, self._outputs = self.pins.counts, self.pins.outputs

    def sense(self) -> None:
        self.pins.end_stop = self.plant.advance(self.micros * 1e-6)
        cart, pole = self.plant.readings.tolist()
        self._counts[0], self._counts[1] = round(cart / self._scales[0]), round(pole / self._scales[1])

    def actuate(self) -> None:
        pins, plant = self.pins, self.plant
        if self._outputs[0] != self._drive:
            self._drive = self._outputs[0]
            plant.drive(self._drive, self.micros * 1e-6)
        if pins.drive_on != self._drive_on:
            self._drive_on = pins.drive_on
            if self._stepper and not pins.drive_on:  # no more step pulses
                plant.brake(False)
                plant.body["dq"] = plant.body["effort"] = 0.0

    def stage(self) -> str:
        return "" if self.pins.drive_on else "drive off"


def _calibration(settings: CartPoleSettings, plant: Plant) -> CartConfig:
    """What the rig's owner would have measured, before any [[sim.change]]."""
    body = plant.body
    # A stepper goes where it is told, whatever friction and the pole do.
    mass, pliant = (1.0, 0.0) if settings.drive == "stepper" else (body["inertia"], 1.0)
    return CartConfig(
        metres_per_count=settings.cart_resolution,
        half_rail=settings.rail_half_length,
        acceleration=max(body["strength"] / mass, _WEAKEST_DRIVE),
        drag=pliant * body["damping"] / mass,
        sway=pliant * body["coupling"] / mass,
        delay=settings.delay + settings.encoder_delay + settings.motor_lag + settings.jitter + PASS_US * 1e-6,
        smoothing=0.004 + 2 * settings.jitter,
        pole_counts=settings.pole_counts,
    )

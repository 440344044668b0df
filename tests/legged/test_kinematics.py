"""Legs of any shape: where the feet are, how the body stands, and where a gait puts the feet."""

import math

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from robotrl.core.errors import ConfigError
from robotrl.core.legs import Leg, target_channel
from robotrl.core.rig import Channel
from robotrl.tasks.walk.gait import PARAMETERS, START, Gait, locus
from robotrl.tasks.walk.kinematics import chain_of, foot_at, solve
from robotrl.tasks.walk.stance import Stance

LIMITS = [(-0.7, 0.7), (-0.9, 2.0), (-2.6, -0.1)]
ALONG_X, ALONG_Y, ALONG_Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)


def leg_at(x, y, size=1.0):
    """Thigh and shank are 0.1 long, and hang straight down at zero."""
    points = size * np.array([(x, y, 0), (x, 1.5 * y, 0), (x, 1.5 * y, -0.1), (x, 1.5 * y, -0.2)])
    names = tuple(f"{x}/{y}/{joint}" for joint in range(3))
    return Leg(names, tuple(map(tuple, points[:3])), (ALONG_X, ALONG_Y, ALONG_Y), tuple(points[3]))


def body(size=1.0):
    return tuple(leg_at(x, y, size) for x in (0.1, -0.1) for y in (0.04, -0.04))


def servos(legs, limits=LIMITS):
    return tuple(
        Channel(target_channel(name), "rad", *each)
        for leg in legs
        for name, each in zip(leg.joints, limits, strict=True)
    )


def feet(stance, pose):
    return np.array(
        [foot_at(chain, pose[slots]) for chain, slots in zip(stance.chains, stance.slots, strict=True)]
    )


STANCE = Stance(body(), servos(body()))
CHAIN = chain_of(leg_at(0.1, 0.04), LIMITS)
bent = st.tuples(st.floats(-0.6, 0.6), st.floats(0.0, 1.2), st.floats(-2.2, -0.5)).map(np.array)
points = arrays(float, len(PARAMETERS), elements=st.floats(0, 1))


def test_the_foot_is_where_trigonometry_says():
    assert foot_at(CHAIN, np.array([0.0, math.pi / 2, -math.pi / 2])) == pytest.approx((0.0, 0.06, -0.1))
    assert foot_at(CHAIN, np.array([math.pi / 2, 0.0, 0.0])) == pytest.approx((0.1, 0.24, 0.02))


@given(bent)
def test_solving_finds_the_angles_that_a_foot_came_from(angles):
    found = np.array([0.0, 0.7, -1.4])
    assert solve(CHAIN, found, np.array(foot_at(CHAIN, angles)), 40) < 1e-4
    assert found == pytest.approx(angles, abs=0.01)


@given(arrays(float, 3, elements=st.floats(-2, 2)))
def test_any_goal_leaves_the_joints_in_their_limits_and_the_true_miss(goal):
    angles = np.array([0.0, 0.7, -1.4])
    miss = solve(CHAIN, angles, goal, 10)
    assert all(low <= angle <= high for angle, (low, high) in zip(angles, LIMITS, strict=True))
    assert miss == pytest.approx(math.dist(goal, foot_at(CHAIN, angles)))


@given(st.floats(0.3, 4), st.permutations(range(4)), st.tuples(*[st.sampled_from([-1, 1])] * 3), bent)
def test_size_order_signs_and_zeros_do_not_change_how_it_stands(size, order, signs, zero):
    def rebuilt(leg):
        chain = chain_of(leg, LIMITS)
        places = [foot_at(np.ascontiguousarray(chain[: end + 1]), zero) for end in range(4)]
        rolled = (0, math.cos(zero[0]), math.sin(zero[0]))
        axes = np.array([ALONG_X, rolled, rolled]) * np.array(signs)[:, None]
        return Leg(leg.joints, tuple(places[:3]), tuple(map(tuple, axes)), places[3])

    legs = tuple(rebuilt(body(size)[each]) for each in order)
    limits = [
        sorted((np.array(each) - at) * sign) for each, at, sign in zip(LIMITS, zero, signs, strict=True)
    ]
    stance = Stance(legs, servos(legs, limits))
    for pose in ("standing", "lying"):
        usual = feet(STANCE, getattr(STANCE, pose))[:, :2]
        assert feet(stance, getattr(stance, pose))[:, :2] / size == pytest.approx(usual, abs=1e-3)
    assert stance.travel / size == pytest.approx(STANCE.travel, abs=0.005)


@pytest.mark.parametrize("knee", [-1.0, 1.0])
def test_the_hint_says_which_way_a_free_knee_bends(knee):
    legs = tuple(msgspec.structs.replace(leg, stand=(0, -knee / 2, knee)) for leg in body())
    assert (Stance(legs, servos(legs, [(-3, 3)] * 3)).standing[2::3] * knee > 1).all()


def test_legs_that_sprawl_stand_with_their_feet_under_their_knees():
    def sprawled(x, side):
        pivots = ((x, 0.05 * side, 0), (x, 0.08 * side, 0), (x, 0.14 * side, 0))
        return Leg(
            leg_at(x, side).joints, pivots, (ALONG_Z, (side, 0, 0), (side, 0, 0)), (x, 0.14 * side, -0.1)
        )

    legs = tuple(sprawled(x, side) for x in (0.08, -0.08) for side in (1, -1))
    stance = Stance(legs, servos(legs, [(-1.2, 1.2)] * 3))
    assert abs(feet(stance, stance.standing)[:, 1]) == pytest.approx([0.14] * 4, abs=1e-3)


@pytest.mark.parametrize(
    ("legs", "channels", "words"),
    [
        (body()[:3], servos(body()), "four legs"),
        (body(), servos(body())[1:], "servo channel"),
        (body(), servos(body(), [(-0.7, 0.7), (1.8, 2.0), (-0.2, -0.1)]), "cannot reach"),
        (body(), servos(body(), [(-0.7, 0.7), (-0.9, 2.0), (-0.5, -0.1)]), "vertical travel"),
        (tuple(leg_at(x, 0.0) for x in range(4)), (), "four corners"),
    ],
)
def test_legs_that_cannot_stand_are_refused(legs, channels, words):
    with pytest.raises(ConfigError, match=words):
        Stance(legs, channels)


def test_the_locus_is_a_stroke_on_the_ground_and_half_an_ellipse_back():
    places = [locus.py_func(phase, 0.6) for phase in (0.0, 0.3, 0.6, 0.8, 1.0)]
    assert np.array(places) == pytest.approx(np.array([(0.5, 0), (0, 0), (-0.5, 0), (0, 1), (0.5, 0)]))


@given(points)
def test_any_gait_is_within_reach_and_its_feet_follow_its_parameters(point):
    gait = Gait(STANCE, point, period=0.002)
    value = dict(zip((each.name for each in PARAMETERS), gait.values, strict=True))
    for pace in np.linspace(0, 1, 20):
        gait.act(np.array([0.0, pace]))
    path = np.array(
        [feet(STANCE, gait.act(np.array([0.0, 1.0]))) for _ in range(round(value["cycle_s"] / 0.002))]
    )
    front_left, rear_right = (path[:, leg] - STANCE.feet[leg] for leg in (0, 3))
    assert np.ptp(front_left[:, 0]) == pytest.approx(value["length_m"], abs=0.006)
    assert np.ptp(rear_right[:, 2]) == pytest.approx(value["rear_z_m"], abs=0.004)
    assert front_left[:, 2].min() == pytest.approx(-value["front_height_m"], abs=0.003)
    assert rear_right[:, 1].mean() == pytest.approx(-value["rear_y_m"], abs=0.003)
    # Diagonal feet move together.
    assert front_left[:, 0] - value["front_x_m"] == pytest.approx(
        rear_right[:, 0] - value["rear_x_m"], abs=0.006
    )


def test_an_unreachable_gait_is_drawn_in_and_a_reachable_one_is_kept():
    assert (Gait(STANCE, START + 0.05, 0.02).point == START + 0.05).all()
    assert Gait(STANCE, np.ones(len(START)), 0.02).point.max() < 1


@given(points, st.floats(-3, 3))
def test_at_no_pace_every_gait_stands(point, heading):
    assert Gait(STANCE, point, 0.02).act(np.array([heading, 0.0])) == pytest.approx(STANCE.standing, abs=1e-3)

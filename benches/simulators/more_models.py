"""Six more simulators of the same kinds as `models.py`, kept as a blind test: tune nothing to them."""

import numpy as np
from parts import Array, inputs, integrate, weather


def fishery(x: Array) -> Array:
    """Prey and their predator, fished for a quota that can collapse the stock: the mean catch over 40 years."""
    growth, capacity, attack, handling, conversion, death, quota, bycatch = inputs(
        x, (0.5, 1.1), (0.8, 1.4), (0.3, 0.9), (0.5, 1.5), (0.3, 0.6), (0.15, 0.3), (0.05, 0.25), (0, 0.1)
    )

    def slope(_: float, z: Array) -> list[Array]:
        prey, predators, _ = z
        eaten = attack * prey * predators / (1 + attack * handling * prey)
        caught = quota * prey / (0.1 + prey)
        born = growth * prey * (1 - prey / capacity)
        return [born - eaten - caught, conversion * eaten - (death + bycatch) * predators, caught]

    return integrate(slope, [0.7 * capacity, 0.15, 0], 40, 80, keep=2)[-1] / 40


def battery(x: Array) -> Array:
    """A cell that warms itself under a constant power: the energy it gives before its voltage falls to a cut-off."""
    power, capacity, resistance, polarisation, lag, ambient, activation, cooling, cutoff = inputs(
        x, (5, 25, "log"), (2.5, 3.5), (0.02, 0.06), (0.01, 0.04), (0.02, 0.1), (-15, 30), (0.015, 0.035),
        (0.05, 0.3, "log"), (2.7, 3.1),
    )  # fmt: skip
    step = 4 * capacity / power / 150
    charge, drop, warmth, running, energy = 1.0, 0.0, ambient, 1.0, 0.0
    for _ in range(150):
        cold = np.exp(activation * (25 - warmth))
        rested = 3.4 + 0.75 * charge - 0.9 * np.exp(-15 * charge)
        source = rested - drop
        voltage = (source + np.sqrt(np.maximum(source**2 - 4 * power * resistance * cold, 0))) / 2
        running = np.minimum(running, np.clip((voltage - cutoff) / 0.05, 0, 1))
        current = running * power / voltage
        energy = energy + step * running * power
        charge = charge - step * current / capacity
        drop = drop + (current * polarisation * cold - drop) * -np.expm1(-step / lag)
        settled = ambient + current * (rested - voltage) / cooling
        warmth = warmth + (settled - warmth) * -np.expm1(-step * cooling / 0.015)
    return energy


def thermostat(x: Array) -> Array:
    """A house with a night setback and a heat pump of limited size: its cold degree-hours in a winter week."""
    walls, draught, coupling, light, heavy, size, derating, setback, preheat, gains, sun = inputs(
        x, (0.08, 0.2), (0.03, 0.12), (0.5, 1.5), (1.5, 3), (8, 30, "log"), (5, 10), (0.005, 0.025), (0, 5), (0, 3),
        (0.2, 0.8), (0, 2.5),
    )  # fmt: skip
    _, days = weather(7)
    air, fabric, discomfort = 19.0, 17.0, 0.0
    for time in np.arange(0, 168, 0.5):
        hour = time % 24
        daylight = np.sin(np.pi * (hour - 6) / 12)
        outside = days[int(time // 24)] + 3 * daylight
        awake = np.clip(2 * (hour - 7 + preheat) + 1, 0, 1) * (hour < 22)
        demand = np.clip((21 - setback * (1 - awake) - air) / 2, 0, 1)
        heating = demand * size * (1 + derating * (outside - 7))
        stored = coupling * (air - fabric)
        air = air + 0.5 * (heating + gains - stored - draught * (air - outside)) / light
        fabric = fabric + 0.5 * (stored + sun * max(daylight, 0) - walls * (fabric - outside)) / heavy
        discomfort = discomfort + 0.5 * np.maximum(20 - air, 0) * (7 <= hour < 22)
    return discomfort


def pipe_network(x: Array) -> Array:
    """A water main with three loops, nine pipes, six demands and ageing walls: the head lost to its farthest node."""
    pipes = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 4), (3, 4), (3, 5), (4, 6), (5, 6)]
    nodes = np.eye(7)[:, 1:]  # the first is the reservoir
    incidence = np.array([nodes[end] - nodes[start] for start, end in pipes])
    loops = np.linalg.svd(incidence)[0][:, 6:]
    paths = np.linalg.pinv(incidence)
    diameters = np.array([1.4, 1.3, 0.8, 1.1, 1.1, 0.8, 0.9, 0.9, 0.7]) * (0.7 + 0.6 * x[:, :9])
    resistance = (1 + 0.5 * x[:, 15:] / diameters) / diameters**5
    flows = (0.05 + 0.35 * x[:, 9:15]) @ paths
    for _ in range(10):  # Newton's method on the flow round each loop
        friction = resistance * np.hypot(flows, 1e-4)
        jacobian = (loops.T * 2 * friction[:, None]) @ loops
        imbalance = (friction * flows) @ loops
        flows = flows - np.linalg.solve(jacobian, imbalance[..., None])[..., 0] @ loops.T
    return (resistance * np.abs(flows) * flows) @ paths[5]


def neuron(x: Array) -> Array:
    """Integrate-and-fire cells that excite each other and adapt: their mean rate under a pulse. Often they are mute."""
    drive, membrane, refractory, adaptation, recurrence = inputs(
        x, (0.6, 2.2), (8, 30, "log"), (1, 6), (2, 30, "log"), (0, 10)
    )
    rate, fatigue, total = 0.0, 0.0, 0.0
    for time in np.arange(1, 300, 2):
        current = drive * np.sin(np.pi * time / 300) ** 0.3 + recurrence * rate - fatigue
        excess = np.maximum(current - 1, 1e-12)
        steady = (current > 1) / (refractory + membrane * np.log1p(1 / excess))
        rate = rate + (steady - rate) / 5
        fatigue = fatigue + (adaptation * rate - fatigue) / 40
        total = total + rate
    return 1000 * total / 150


def frame(x: Array) -> Array:
    """A braced three-storey frame: the least load at which a storey sways, or a column buckles or yields."""
    columns, beams, braces = 0.6 + 0.9 * x[:, :3], 0.4 * 5 ** x[:, 3:6], 6 * x[:, 6:9]
    height, roof, strength, bow = inputs(x[:, 9:], (0.9, 1.4), (0.4, 1.2), (12, 24), (0.02, 0.3))
    heights = np.c_[height, np.ones((len(x), 2))]
    loads = roof[:, None] + [2, 1, 0]
    bending = columns**2 * [1.8, 1.3, 0.8] / heights
    restraint = beams / (beams + bending)
    sway = (np.pi**2 * bending / heights) * (0.25 + 0.75 * restraint) + braces * heights
    euler = (np.pi**2 * bending / heights) * (1 + restraint) ** 2 / 2
    squash = strength[:, None] * columns * [1.3, 1, 0.7]
    critical = np.minimum(sway, euler)
    half = (squash + (1 + bow[:, None]) * critical) / 2
    return ((half - np.sqrt(half**2 - squash * critical)) / loads).min(1)


# As `models.MODELS`.
MORE_MODELS = {
    fishery: (8, 0.0),
    battery: (9, 0.0),
    thermostat: (11, 0.03),
    pipe_network: (16, 0.0),
    neuron: (5, 0.08),
    frame: (13, 0.0),
}

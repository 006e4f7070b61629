"""Small mechanistic simulators of the kinds that users bring. Each maps rows of the unit cube to one output."""

import numpy as np
from parts import Array, inputs, integrate, weather


def epidemic_peak(x: Array) -> Array:
    """SEIR with a lockdown that starts on a given day: the peak share in hospital."""
    r0, latent, infectious, start, cut, seed, severe, stay = inputs(
        x, (1.3, 3.5), (2, 6), (3, 9), (15, 70), (0.1, 0.7), (1e-5, 1e-3, "log"), (0.02, 0.06), (5, 14)
    )

    def slope(t: float, z: Array) -> list[Array]:
        s, e, i, h = z
        new = r0 / infectious * (1 - cut / (1 + np.exp((start - t) / 2))) * s * i
        return [-new, new - e / latent, e / latent - i / infectious, severe * i / infectious - h / stay]

    return integrate(slope, [1 - seed, seed, 0, 0], 240, 240, keep=3).max(0)


def runoff(x: Array, days: int) -> Array:
    """A HYMOD catchment with five inputs: its daily flows, one row a run, after 40 days to settle."""
    capacity, shape, split, slow_rate, quick_rate = inputs(
        x, (50, 450), (0.1, 2), (0.1, 0.95), (0.005, 0.1), (0.15, 0.9)
    )
    full = capacity / (1 + shape)
    soil, slow, quick, flows = 0.5 * full, 0 * full, np.zeros((3, len(x))), []
    for rain, warmth in zip(*weather(40 + days), strict=True):
        height = np.minimum(capacity * (1 - (1 - soil / full) ** (1 / (1 + shape))) + rain, capacity)
        wetter = full * (1 - (1 - height / capacity) ** (1 + shape))
        excess, soil = rain - (wetter - soil), wetter * (1 - (0.5 + 0.12 * max(warmth, 0)) / full)
        slow, passed = slow + (1 - split) * excess, split * excess
        for store in quick:
            store += passed
            passed = quick_rate * store
            store -= passed
        flows.append(passed + slow_rate * slow)
        slow = slow * (1 - slow_rate)
    return np.array(flows[40:]).T


def runoff_skill(x: Array) -> Array:
    """The catchment's Nash-Sutcliffe efficiency against the flows of one parameter set."""
    flows = runoff(np.vstack([x, [0.35, 0.3, 0.6, 0.3, 0.55]]), 260)
    return 1 - ((flows[:-1] - flows[-1]) ** 2).mean(1) / flows[-1].var()


def lake(x: Array) -> Array:
    """A shallow lake that may tip into a turbid state: its mean phosphorus over a century."""
    loss, recycling, natural, release, start = inputs(x, (0.25, 0.55), (2, 4.5), (0.01, 0.05), (0, 0.12), (0, 0.2))
    level, total = start, 0 * start
    for _ in range(100):
        level = (1 - loss) * level + natural + release + level**recycling / (1 + level**recycling)
        total += level
    return total / 100


def aquifer(x: Array) -> Array:
    """Steady flow through a log-normal conductivity with 14 modes, under recharge: the head a third of the way in."""
    cells = (np.arange(48) + 0.5) / 48
    modes = np.array([np.cos(np.pi * k * cells + k) / (1 + 0.35 * k) for k in range(14)])
    resistance = np.exp(-1.6 * (2 * x - 1) @ modes) / 48
    flux = (resistance @ cells) / resistance.sum(1)
    return (resistance * (flux[:, None] - cells))[:, :16].sum(1)


def truss(x: Array) -> Array:
    """The ten-bar truss: its largest stress, from ten sections and two loads."""
    nodes = np.array([[2, 1], [2, 0], [1, 1], [1, 0], [0, 1], [0, 0]], float)
    bars = [(4, 2), (2, 0), (5, 3), (3, 1), (2, 3), (0, 1), (4, 3), (5, 2), (2, 1), (3, 0)]
    strain, lengths = np.zeros((10, 12)), np.zeros(10)
    for k, (a, b) in enumerate(bars):
        lengths[k] = np.hypot(*(nodes[b] - nodes[a]))
        strain[k, 2 * b : 2 * b + 2] = (nodes[b] - nodes[a]) / lengths[k] ** 2
        strain[k, 2 * a : 2 * a + 2] = -strain[k, 2 * b : 2 * b + 2]
    strain, loads = strain[:, :8], np.zeros((len(x), 8, 1))
    loads[:, [3, 7], 0] = -(0.6 + 0.8 * x[:, 10:12])
    stiffness = np.einsum("nk,kij->nij", (1 + 2 * x[:, :10]) * lengths, strain[:, :, None] * strain[:, None])
    return np.abs(np.linalg.solve(stiffness, loads)[..., 0] @ strain.T).max(1)


def projectile(x: Array) -> Array:
    """A spinning ball with drag, in a wind: how far it flies."""
    speed, angle, drag, lift, wind, mass, height = inputs(
        x, (20, 60), (0.15, 1.2), (0.2, 0.5), (-0.1, 0.25), (-8, 8), (0.1, 0.2), (0, 10)
    )

    def slope(_: float, z: Array) -> list[Array]:
        u, w = z[2] - wind, z[3]
        push = 0.0025 / mass * np.hypot(u, w)
        return [z[2], w, -push * (drag * u + lift * w), -9.81 - push * (drag * w - lift * u)]

    along, up = integrate(
        slope, [0, height + 0.5, speed * np.cos(angle), speed * np.sin(angle)], 12, 120, keep=[0, 1]
    ).swapaxes(0, 1)
    after, rows = (up < 0).argmax(0), np.arange(len(x))
    share = up[after - 1, rows] / (up[after - 1, rows] - up[after, rows])
    return (1 - share) * along[after - 1, rows] + share * along[after, rows]


def drug_trough(x: Array) -> Array:
    """Two compartments with saturable clearance: the concentration a day after a dose."""
    dose, uptake, volume, most, half, exchange, tissue = inputs(
        x, (100, 400), (0.3, 2, "log"), (20, 60), (8, 30, "log"), (1, 6, "log"), (1, 10, "log"), (30, 120)
    )

    def slope(_: float, z: Array) -> list[Array]:
        gut, blood, deep = z
        moved = exchange * (blood - deep)
        return [-uptake * gut, (uptake * gut - most * blood / (half + blood) - moved) / volume, moved / tissue]

    return integrate(slope, [dose, 0, 0], 24, 96, keep=1)[-1]


def resonance(x: Array) -> Array:
    """A driven hardening spring: its root-mean-square displacement."""
    mass, stiffness, cubic, damping, force, frequency = inputs(
        x, (0.8, 1.2), (0.8, 1.3), (0, 0.3), (0.1, 0.35), (0.2, 0.6), (0.6, 1.6)
    )

    def slope(t: float, z: Array) -> list[Array]:
        return [z[1], (force * np.sin(frequency * t) - damping * z[1] - (stiffness + cubic * z[0] ** 2) * z[0]) / mass]

    return np.sqrt((integrate(slope, [0 * mass, 0], 50, 160, keep=0) ** 2).mean(0))


def reactor(x: Array) -> Array:
    """A cooled batch reactor, A to B to C, that can run away: the yield of B."""
    rate, second, heat, cooling, jacket, activation, duration = inputs(
        x, (0.3, 1.2, "log"), (0.03, 0.3, "log"), (2, 6), (1, 4), (-0.5, 0.8), (1, 1.4), (1, 4)
    )
    a, b, warmth, step = 1 + 0 * rate, 0 * rate, 0 * rate, duration / 300
    for _ in range(300):
        boost = warmth / (1 + 0.1 * warmth)
        made = a * -np.expm1(-step * rate * np.exp(boost))
        lost = b * -np.expm1(-step * second * np.exp(activation * boost))
        a, b, warmth = a - made, b + made - lost, warmth + heat * made + step * cooling * (jacket - warmth)
    return b


def wind_farm(x: Array) -> Array:
    """A wind farm with a price floor, tax and a right to close: its net present value."""
    wind, shape, capital, upkeep, price, drift, floor, rate, uptime, decay, tax, life, delay, inflation = inputs(
        x, (6, 9), (1.7, 2.5), (1100, 1700), (30, 60), (35, 75), (-0.04, 0.03), (25, 50), (0.03, 0.1), (0.92, 0.99),
        (0, 0.015), (0.15, 0.35), (18, 30), (0, 2), (0.01, 0.04),
    )  # fmt: skip
    speeds = np.arange(3.5, 25)[:, None]
    density = shape / wind * (speeds / wind) ** (shape - 1) * np.exp(-((speeds / wind) ** shape))
    energy = 8.76 * uptime * (density * np.minimum(((speeds - 2) / 9) ** 2, 1)).sum(0)
    years = np.arange(1, 31)[:, None]
    margin = (
        energy * (1 - decay) ** years * np.maximum(price * (1 + drift) ** years, floor)
        - upkeep * (1 + inflation) ** years
    )
    cash = np.maximum(margin, 0) - tax * np.maximum(margin - capital / 15 * (years <= 15), 0)
    return (cash * np.clip(life - years + 1, 0, 1) / (1 + rate) ** (years + delay)).sum(0) - capital


def call_centre(x: Array) -> Array:
    """A fluid queue with a daily peak and impatient callers: the share who hang up. Often none do."""
    calls, peak, width, agents, handling, patience, absent = inputs(
        x, (4, 8), (0.2, 1.2), (40, 120), (40, 70), (3.5, 6), (2, 10), (0, 0.2)
    )
    present, inside, lost, total = agents * (1 - absent), 0 * calls, 0 * calls, 0 * calls
    for minute in range(480):
        arriving = calls * (1 + peak * np.exp(-(((minute - 240) / width) ** 2)))
        leaving = np.maximum(inside - present, 0) / patience
        inside = inside + arriving - np.minimum(inside, present) / handling - leaving
        lost, total = lost + leaving, total + arriving
    return lost / total


def signalling(x: Array) -> Array:
    """A four-stage kinase cascade with feedback and 20 rate constants: the area under its response."""
    k = 3.0 ** (2 * x.T - 1)
    on, off, half_on, half_off = k[0:4], 0.5 * k[4:8], 0.5 * k[8:12], 0.5 * k[12:16]
    signal, fading, feedback, basal = 0.5 * k[16], 0.1 * k[17], k[18], 0.01 * k[19]
    active, area = np.zeros((4, len(x))), 0 * signal
    for step in range(200):
        upstream = np.vstack([basal + signal * np.exp(-fading * step / 10) / (1 + feedback * active[3]), active[:3]])
        up, down = on * upstream / (half_on + 1 - active), off / (half_off + active)
        active = (active + 0.1 * up) / (1 + 0.1 * (up + down))
        area += 0.1 * active[3]
    return area


# Each model's inputs, and the noise on its output as a share of the output's standard deviation.
MODELS = {
    epidemic_peak: (8, 0.0),
    runoff_skill: (5, 0.0),
    lake: (5, 0.0),
    aquifer: (14, 0.0),
    truss: (12, 0.0),
    projectile: (7, 0.0),
    drug_trough: (7, 0.0),
    resonance: (6, 0.0),
    reactor: (7, 0.03),
    wind_farm: (14, 0.0),
    call_centre: (7, 0.1),
    signalling: (20, 0.0),
}

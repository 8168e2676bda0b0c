"""The figures that the AAF paper prints in its tables 2 to 5 and 10."""

TNO, ROADSCENE = "tno-test", "roadscene-test"
PRINTED_METRICS = ("en", "sf_uint8", "mg", "psnr", "sd", "viff")


def _row(*values: float) -> dict[str, float]:
    return dict(zip(PRINTED_METRICS, values, strict=True))


PRINTED = {
    TNO: {
        "drf": _row(6.4773, 3.0594, 2.1140, 14.0305, 28.2402, 0.3480),
        "dual-branch": _row(6.3507, 3.5606, 2.3751, 15.5899, 24.4902, 0.2988),
        "didfuse": _row(7.1002, 6.0910, 4.3534, 13.9378, 48.0636, 0.6456),
        "ifevip": _row(6.8462, 5.7771, 4.0711, 13.6033, 38.9830, 0.4660),
        "hmsd": _row(7.1094, 6.3570, 4.5506, 15.9629, 39.8504, 0.4650),
        "hmsd-gf": _row(7.1526, 6.7203, 4.9077, 15.2930, 44.0640, 0.4720),
        "densefuse": _row(6.5797, 4.2510, 2.7574, 15.3697, 31.5165, 0.3716),
        "fusiongan": _row(6.6638, 5.1906, 3.6460, 10.4271, 30.5577, 0.4299),
        "aaf": _row(7.2234, 7.5430, 5.7878, 14.4210, 50.7800, 0.6276),
    },
    ROADSCENE: {
        "drf": _row(7.2503, 4.7228, 3.4275, 14.3983, 44.6414, 0.5403),
        "dual-branch": _row(6.7988, 4.9488, 3.3732, 16.4648, 31.0218, 0.4433),
        "didfuse": _row(7.3795, 6.8482, 5.6517, 14.8007, 52.0672, 0.7935),
        "ifevip": _row(6.9767, 6.5449, 5.1182, 14.0182, 43.1022, 0.6860),
        "hmsd": _row(7.1896, 7.2915, 6.3481, 16.0270, 40.2494, 0.5596),
        "hmsd-gf": _row(7.4004, 7.4812, 6.6571, 15.7815, 48.0379, 0.6702),
        "densefuse": _row(6.9147, 5.4990, 3.7439, 16.6239, 34.9110, 0.4891),
        "fusiongan": _row(7.1849, 7.5082, 6.6071, 12.4593, 39.9997, 0.5565),
        "aaf": _row(7.5016, 7.7386, 6.9507, 14.6679, 55.4926, 0.8484),
    },
}

_TIMED = ("ifevip", "hmsd", "hmsd-gf", "densefuse", "fusiongan", "aaf")
PRINTED_SECONDS = {
    TNO: dict(zip(_TIMED, (0.034, 3.224, 0.644, 0.056, 0.224, 0.265), strict=True)),
    ROADSCENE: dict(zip(_TIMED, (0.029, 1.555, 0.317, 0.046, 0.119, 0.193), strict=True)),
}

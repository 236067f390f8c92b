"""Mean set sizes that the Conf-MWN paper reports (its Tables 1 to 16 and 23 to 27), for printing beside ours."""

THREE = ("ce", "ce_mwn", "conf_mwn")
TWO = ("ce", "conf_mwn")

# (data set, score, alpha, calibration, methods): the sizes for each training noise
_TABLES = {
    ("cifar10", "hps", 0.01, "clean", THREE): {
        "clean": (1.51, 1.50, 1.50), "sym20": (5.31, 2.66, 1.98), "sym40": (7.42, 3.03, 2.85),
        "pair20": (2.84, 2.88, 2.74), "pair40": (2.91, 3.45, 2.80), "aggregate": (3.63, 2.71, 2.19),
        "random1": (4.28, 2.68, 2.55), "random2": (4.44, 2.51, 2.47), "random3": (3.84, 2.52, 2.45),
        "worst": (5.70, 3.64, 3.53),
    },
    ("cifar100", "hps", 0.01, "clean", THREE): {
        "clean": (13.20, 12.08, 12.57), "sym20": (40.69, 27.15, 24.50), "sym40": (58.67, 42.09, 33.60),
        "pair20": (22.72, 21.72, 21.14), "pair40": (27.02, 25.76, 25.10), "noisy": (34.28, 31.40, 28.03),
    },
    ("food101n", "hps", 0.01, "clean", THREE): {"noisy": (14.28, 8.17, 7.96)},
    ("cifar10", "hps", 0.01, "clean", ("gce", "co_teaching", "conftr", "ce_conftr")): {
        "sym20": (2.08, 3.35, 8.08, 5.08), "sym40": (3.18, 4.61, 7.96, 7.30),
    },
    ("cifar100", "hps", 0.01, "clean", ("gce", "co_teaching")): {"sym20": (31.86, 36.48), "sym40": (42.78, 41.11)},
    ("cifar10", "hps", 0.05, "clean", TWO): {"sym20": (1.46, 1.19), "sym40": (2.16, 1.14)},
    ("cifar10", "hps", 0.1, "clean", TWO): {"sym20": (1.09, 1.01), "sym40": (1.28, 1.10)},
    ("cifar100", "hps", 0.1, "clean", TWO): {
        "sym20": (5.64, 4.28), "sym40": (9.40, 6.33), "sym60": (18.93, 11.80), "sym80": (48.32, 47.82),
    },
    ("cifar10", "aps", 0.01, "clean", TWO): {"sym20": (6.30, 2.35), "sym40": (7.57, 3.39)},
    ("cifar10", "raps", 0.01, "clean", TWO): {"sym20": (6.17, 2.22), "sym40": (7.44, 3.00)},
    ("cifar10", "saps", 0.01, "clean", TWO): {"sym20": (7.42, 3.01), "sym40": (8.39, 3.71)},
    ("cifar100", "aps", 0.01, "clean", TWO): {"sym20": (43.27, 29.66), "sym40": (57.88, 40.69)},
    ("cifar100", "raps", 0.01, "clean", TWO): {"sym20": (42.61, 27.46), "sym40": (58.60, 37.38)},
    ("cifar100", "saps", 0.01, "clean", TWO): {"sym20": (42.20, 31.79), "sym40": (55.76, 36.73)},
    ("cifar10", "hps", 0.01, "noisy", TWO): {"sym20": (9.48, 9.19), "sym40": (9.68, 9.58)},
    ("cifar10", "hps", 0.01, "nacp", TWO): {"sym20": (6.85, 2.56), "sym40": (8.20, 5.40)},
    ("cifar10", "aps", 0.01, "noisy", TWO): {"sym20": (9.57, 9.38), "sym40": (9.80, 9.72)},
    ("cifar10", "aps", 0.01, "nacp", TWO): {"sym20": (7.90, 4.71), "sym40": (7.41, 6.71)},
    ("cifar10", "hps", 0.1, "noisy", TWO): {"sym20": (5.53, 4.50), "sym40": (7.62, 6.94)},
    ("cifar10", "hps", 0.1, "nacp", TWO): {"sym20": (1.15, 1.05), "sym40": (1.51, 1.20)},
    ("cifar10", "aps", 0.1, "noisy", TWO): {"sym20": (5.52, 4.74), "sym40": (7.79, 7.08)},
    ("cifar10", "aps", 0.1, "nacp", TWO): {"sym20": (1.86, 1.18), "sym40": (2.57, 1.44)},
    # Table 16 is headed α = 0.1, but its coverages are those of α = 0.01.
    ("cifar100", "hps", 0.01, "noisy", TWO): {"sym20": (93.05, 94.49), "sym40": (96.16, 96.72)},
    ("cifar100", "hps", 0.01, "nacp", TWO): {"sym20": (62.51, 34.73), "sym40": (56.97, 40.24)},
    ("cifar100", "aps", 0.01, "noisy", TWO): {"sym20": (94.14, 94.58), "sym40": (96.39, 96.30)},
    ("cifar100", "aps", 0.01, "nacp", TWO): {"sym20": (58.45, 38.34), "sym40": (66.52, 40.94)},
}  # fmt: skip
_BY_TEMPERATURE = {0.01: 2.04, 0.1: 1.97, 0.5: 2.01, 1.0: 1.98, 5.0: 2.49, 10.0: 2.30}  # sym20
_BY_CALIBRATION_ROWS = {5000: 3.53, 3000: 3.33, 1000: 3.70, 500: 3.16}  # worst


def paper_size(dataset, noise, method, score, alpha, calibration, *, temperature=None, n=None):
    """The paper's figure for a cell, or None if it has none."""
    method = method.removesuffix("_literal")
    if (dataset, method, score, alpha, calibration) == ("cifar10", "conf_mwn", "hps", 0.01, "clean"):
        if noise == "sym20" and temperature is not None:
            return _BY_TEMPERATURE.get(temperature)
        if noise == "worst" and n is not None:
            return _BY_CALIBRATION_ROWS.get(n)
    for (*cell, methods), sizes in _TABLES.items():
        if cell == [dataset, score, alpha, calibration] and method in methods and noise in sizes:
            return sizes[noise][methods.index(method)]
    return None

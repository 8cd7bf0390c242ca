// The types that several files share.
#pragma once

enum class Mode : unsigned char { kScale, kShift = 5 };

struct Transform {
    Mode mode;
    double amount;
};

struct Weights {
    double taps[4];
};

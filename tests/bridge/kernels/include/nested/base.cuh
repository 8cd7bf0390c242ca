#pragma once
constexpr int base = 100;

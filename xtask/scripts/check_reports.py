#!/usr/bin/env python3
"""Checks `stats` against CuPy and nvidia-smi, and the profiler against Nsight Compute and the clock.

Run it on an idle GPU node that has all three, with the folder of the built examples:

    python3 xtask/scripts/check_reports.py dist/examples

Name checks after the folder, such as `copy_rates ranges`, to run only those. It prints each comparison, and exits
with 1 if any fails. It changes no setting of the GPU.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cupy
from cupy.cuda import runtime

Json = dict[str, Any]
MIB = 1 << 20

# Our key, and the field of cudaDeviceProp.
FIELDS = {
    "total_memory": "totalGlobalMem",
    "constant_memory": "totalConstMem",
    "shared_memory_per_block": "sharedMemPerBlock",
    "max_shared_memory_per_block": "sharedMemPerBlockOptin",
    "shared_memory_per_multiprocessor": "sharedMemPerMultiprocessor",
    "registers_per_block": "regsPerBlock",
    "registers_per_multiprocessor": "regsPerMultiprocessor",
    "max_threads_per_block": "maxThreadsPerBlock",
    "max_threads_per_multiprocessor": "maxThreadsPerMultiProcessor",
    "multiprocessors": "multiProcessorCount",
    "memory_bus_bits": "memoryBusWidth",
    "l2_cache": "l2CacheSize",
    "max_texture_1d": "maxTexture1D",
    "max_texture_2d": "maxTexture2D",
    "max_texture_3d": "maxTexture3D",
    "max_texture_1d_layered": "maxTexture1DLayered",
    "max_texture_2d_layered": "maxTexture2DLayered",
    "texture_alignment": "textureAlignment",
    "surface_alignment": "surfaceAlignment",
    "warp_size": "warpSize",
    "max_block": "maxThreadsDim",
    "max_grid": "maxGridSize",
    "copy_engines": "asyncEngineCount",
    "concurrent_kernels": "concurrentKernels",
    "integrated": "integrated",
    "maps_host_memory": "canMapHostMemory",
    "ecc": "ECCEnabled",
    "unified_addressing": "unifiedAddressing",
    "managed_memory": "managedMemory",
    "compute_preemption": "computePreemptionSupported",
    "cooperative_launch": "cooperativeLaunch",
}
# Our key, and the number of the attribute, for what CuPy's struct lacks.
ATTRIBUTES = {
    "max_pitch": 11,
    "kernel_time_limit": 17,
    "max_blocks_per_multiprocessor": 106,
    "memory_pools": 115,
    "cluster_launch": 120,
}


@dataclass
class Comparison:
    name: str
    ours: Any
    theirs: Any
    tolerance: float = 0

    def agrees(self) -> bool:
        if self.tolerance and self.ours is not None and self.theirs is not None:
            return bool(abs(self.ours - self.theirs) <= self.tolerance)
        return bool(self.ours == self.theirs)


def output(*command: str | Path, **variables: str) -> str:
    return subprocess.run(command, env=os.environ | variables, check=True, capture_output=True, text=True).stdout


def smi(gpu: str) -> ElementTree.Element:
    return ElementTree.fromstring(output("nvidia-smi", "-q", "-x", "-i", gpu)).findall("gpu")[0]


def amount(element: ElementTree.Element, path: str, scale: float = 1) -> float | None:
    """The number in a text such as `700.00 W`, or None for `N/A`."""
    word = element.findtext(path, "N/A").split()[0]
    return None if word == "N/A" else float(word) * scale


def ncu(metric: str, options: list[str], *program: str | Path) -> list[Json]:
    """A row for each launch that Nsight Compute profiles."""
    settings = ["--clock-control=none", "--cache-control=none", "--csv", "--print-units=base", f"--metrics={metric}"]
    lines = output("ncu", *settings, *options, *program).splitlines()
    return list(csv.DictReader(line for line in lines if line.startswith('"')))


def value(row: Json) -> float:
    return float(row["Metric Value"].replace(",", ""))


def release(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def every_key(ours: Json, theirs: Json, tolerances: dict[str, float]) -> Iterator[Comparison]:
    """A value of ours that has no reference fails."""
    for key in ours:
        if key not in ("ordinal", "unavailable"):
            yield Comparison(key, ours[key], theirs.get(key, "no reference"), tolerances.get(key, 0))


def expected_properties(ordinal: int, examples: Path) -> Json:
    props = runtime.getDeviceProperties(ordinal)
    address = runtime.deviceGetPCIBusId(ordinal)
    status = smi(address)
    theirs = {key: props[field] for key, field in FIELDS.items() if field in props}
    theirs = {key: list(found) if isinstance(found, tuple) else found for key, found in theirs.items()}
    theirs |= {key: runtime.deviceGetAttribute(number, ordinal) for key, number in ATTRIBUTES.items()}
    memory_clock = amount(status, "max_clocks/mem_clock", 1e3)
    # At its peak, each core finishes one multiply-add a cycle.
    ffma = "sm__sass_thread_inst_executed_op_ffma_pred_on.avg.peak_sustained"
    cores = value(ncu(ffma, ["--launch-count=1"], examples / "add", "1")[0])
    return theirs | {
        "name": status.findtext("product_name"),
        "uuid": status.findtext("uuid"),
        "pci_address": status.findtext("pci/pci_bus_id", "").lower().removeprefix("0000"),
        "compute_mode": status.findtext("compute_mode", "").lower().removesuffix("_process"),
        "compute_capability": f"{props['major']}.{props['minor']}",
        "clock_rate_khz": amount(status, "max_clocks/sm_clock", 1e3),
        "memory_clock_rate_khz": memory_clock,
        "peak_bandwidth": memory_clock and 2e3 * memory_clock * props["memoryBusWidth"] / 8,
        "cores_per_multiprocessor": cores,
        "cores": cores * props["multiProcessorCount"],
    }


def check_properties(examples: Path) -> Iterator[Comparison]:
    report = json.loads(output(examples / "stats", "--all", "--json"))
    devices = range(runtime.getDeviceCount())
    general = {
        "simulated": False,
        "device_count": len(devices),
        "driver_cuda_version": release(runtime.driverGetVersion()),
        "runtime_version": json.loads(output(examples / "stats", "--env", "--json"))["toolkit_version"],
        "peer_access": [[None if a == b else runtime.deviceCanAccessPeer(a, b) for b in devices] for a in devices],
    }
    for device in report.pop("devices"):
        yield from every_key(device, expected_properties(device["ordinal"], examples), {})
    yield from every_key(report, general, {})


def check_usage(examples: Path) -> Iterator[Comparison]:
    """Compares while this process holds memory on device 0 and keeps it busy."""
    held = cupy.zeros(1 << 30, dtype=cupy.float32)
    busy = cupy.RawKernel(
        """extern "C" __global__ void busy(float* data, size_t n) {
             for (long long start = clock64(); clock64() - start < 10000000000;)
               for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) data[i] += 1;
           }""",
        "busy",
    )
    busy((64,), (1024,), (held, cupy.uint64(held.size)))
    # Utilisation and power are averages over the last second or so.
    time.sleep(2)
    ours = json.loads(output(examples / "stats", "--usage", "--json"))["devices"][0]
    status = smi(runtime.deviceGetPCIBusId(0))
    runtime.deviceSynchronize()
    processes = [
        [amount(process, "pid"), process.findtext("process_name") or None, amount(process, "used_memory")]
        for process in status.findall("processes/process_info")
    ]
    ours["processes"] = [[p["pid"], p["name"], p["memory_used"] and p["memory_used"] // MIB] for p in ours["processes"]]
    mig = status.findtext("mig_mode/current_mig")
    theirs = {
        "name": status.findtext("product_name"),
        "uuid": status.findtext("uuid"),
        "gpu_percent": amount(status, "utilization/gpu_util"),
        "memory_percent": amount(status, "utilization/memory_util"),
        "temperature_celsius": amount(status, "temperature/gpu_temp"),
        "power_milliwatts": amount(status, ".//average_power_draw", 1e3),
        "power_limit_milliwatts": amount(status, ".//current_power_limit", 1e3),
        "mig_enabled": None if mig == "N/A" else mig == "Enabled",
        "processes": processes,
    } | {f"memory_{part}": amount(status, f"fb_memory_usage/{part}", MIB) for part in ("used", "free", "total")}
    tolerances = {"gpu_percent": 5.0, "memory_percent": 5, "temperature_celsius": 3, "power_milliwatts": 15_000}
    yield from every_key(ours, theirs, tolerances | {f"memory_{part}": MIB for part in ("used", "free", "total")})


def timeline(*program: str | Path) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.json"
        output(*program, CUDA_SAFE_PROFILE=str(trace))
        return [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]


def check_kernel_times(examples: Path) -> Iterator[Comparison]:
    serial = ("add_on_one_thread", ["--kernel-name=add_serial"], ["--serial"])
    parallel: tuple[str, list[str], list[str]] = ("add_f32", ["--launch-count=1"], [])
    for (name, picked, options), n in [(serial, 3000), (serial, 10**6), (parallel, 4 * 10**7), (parallel, 10**8)]:
        program: list[str | Path] = [examples / "add", str(n), *options]
        ours = [span["dur"] for span in timeline(*program) if span["name"] == name][0]
        theirs = value(ncu("gpu__time_duration.sum", picked, *program)[0]) / 1e3
        yield Comparison(f"{name} of {n} elements (us)", ours, theirs, 0.05 * theirs)


def check_copy_rates(examples: Path) -> Iterator[Comparison]:
    """`bandwidth` does each kind of copy five times, and prints the median rate by the clock."""
    for size in (16 * 10**6, 256 * 10**6):
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder) / "trace.json"
            lines = output(examples / "bandwidth", str(size), CUDA_SAFE_PROFILE=str(trace)).splitlines()
            copies = [event for event in json.loads(trace.read_text())["traceEvents"] if event.get("cat") == "copy"]
        rates = [line.rsplit(maxsplit=2)[:2] for line in lines if line.endswith("GB/s")]
        yield Comparison(f"copies of {size} bytes", len(copies), 5 * len(rates))
        for at, (name, by_clock) in enumerate(rates):
            # A copy within the GPU is so short that the clock mostly sees the call and the wait.
            if name != "device to device":
                ours = statistics.median(size / copy["dur"] / 1e3 for copy in copies[5 * at : 5 * at + 5])
                yield Comparison(f"{name}, {size} bytes (GB/s)", round(ours, 1), float(by_clock), 0.1 * float(by_clock))


def check_ranges(examples: Path) -> Iterator[Comparison]:
    options = ["--nvtx", "--nvtx-include=one by one"]
    yield Comparison(
        "launches in an NVTX range", 5, len(ncu("gpu__time_duration.sum", options, examples / "profile", "1"))
    )


def check_overlap(examples: Path) -> Iterator[Comparison]:
    chunks = [span for span in timeline(examples / "add") if span["name"].endswith("(on host memory)")]
    at_once = [sum(other["ts"] <= chunk["ts"] < other["ts"] + other["dur"] for other in chunks) for chunk in chunks]
    yield Comparison(f"the pipeline overlaps (median {statistics.median(at_once)} at once)", max(at_once) > 1, True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("examples", type=Path, help="the folder of the examples, built for the GPU")
    everything = (check_kernel_times, check_copy_rates, check_ranges, check_overlap, check_properties, check_usage)
    checks = {check.__name__.removeprefix("check_"): check for check in everything}
    parser.add_argument("checks", nargs="*", help=f"some of {', '.join(checks)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.checks) - set(checks):
        parser.error(f"there is no check named {', '.join(unknown)}")
    examples: Path = arguments.examples.resolve()
    failures = 0
    for check in (checks[name] for name in arguments.checks or checks):
        print(f"\n{check.__name__}", flush=True)
        try:
            for comparison in check(examples):
                failures += not comparison.agrees()
                verdict = "ok  " if comparison.agrees() else "FAIL"
                print(f"{verdict} {comparison.name}: {comparison.ours} against {comparison.theirs}", flush=True)
        except subprocess.CalledProcessError as error:
            failures += 1
            print(f"FAIL {error}\n{error.stdout}{error.stderr}")
        except LookupError as error:
            failures += 1
            print(f"FAIL a tool left out a value: {error!r}")
    print(f"\n{failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

// Comes before each C++ file that has OpenMP or OpenACC directives.
#pragma GCC system_header
#include <cuda_runtime.h>

#include <stdexcept>

#ifdef _OPENACC
#include <openacc.h>
#else
#include <omp.h>
#endif

namespace cuda_safe_bridge {
namespace {

// Lives for one call of a launcher. It points the regions at the stream's device, and waits for those that are deferred.
// Both runtimes fall back on the CPU in silence, where a device's pointers would crash, so this also proves that they do not.
struct Offload {
    Offload() {
#ifndef __CUDA_SIM__
        int device = 0;
        if (cudaGetDevice(&device) != cudaSuccess || !select(device)) {
            throw std::runtime_error("its directives have no GPU to run on. Install gcc's plug-in, which on Debian is the package "
                                     "libgomp-plugin-nvptx1, and do not set OMP_TARGET_OFFLOAD=DISABLED");
        }
        static const bool has_code = runs_on_device();
        if (!has_code) throw std::runtime_error("its regions would run on the CPU. Run it with the libgomp of the gcc that built it");
#endif
    }

    ~Offload() {
#ifdef _OPENACC
#pragma acc wait
#else
#pragma omp taskwait
#endif
    }

#ifndef __CUDA_SIM__
    static bool select(int device) {
#ifdef _OPENACC
        return device < acc_get_num_devices(acc_device_nvidia) && (acc_set_device_num(device, acc_device_nvidia), true);
#else
        return device < omp_get_num_devices() && (omp_set_default_device(device), true);
#endif
    }

    static bool runs_on_device() {
        int is_there = 0;
#ifdef _OPENACC
#pragma acc parallel num_gangs(1) copyout(is_there)
        is_there = acc_on_device(acc_device_nvidia);
#else
#pragma omp target map(from : is_there)
        is_there = !omp_is_initial_device();
#endif
        return is_there;
    }
#endif
};

} // namespace
} // namespace cuda_safe_bridge

#define CUDA_SAFE_AROUND_LAUNCHER const ::cuda_safe_bridge::Offload offload

# An ordinary build, which knows nothing of the simulator.
cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 80)
project(squares LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)

add_library(kernels STATIC squares.cu term.cu)
add_executable(squares main.cpp)
set_target_properties(kernels squares PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
target_link_libraries(squares PRIVATE kernels CUDA::cudart)

cmake_minimum_required(VERSION 3.20)
project(Scale C CXX)
find_package(Berth REQUIRED COMPONENTS CUDA)

add_library(kernels STATIC scale.cu)
berth_cuda(kernels)
add_executable(scale main.cpp)
target_link_libraries(scale PRIVATE kernels)

add_executable(alone ../project/alone.c)
target_link_libraries(alone PRIVATE Berth::Offload)

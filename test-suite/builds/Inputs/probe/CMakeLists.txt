cmake_minimum_required(VERSION 3.19)
project(Probe C CXX)
find_package(Berth ${REQUEST})
message("found: ${Berth_FOUND}, version: ${Berth_VERSION}, CUDA: ${Berth_CUDA_FOUND}")

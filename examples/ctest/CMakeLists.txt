# SPDX-License-Identifier: GPL-2.0
# A project whose tests share one guest. With softhca-vm on the PATH, or -DSOFTHCA_VM=.../scripts/vm:
#
#   cmake -B build && cmake --build build && ctest --test-dir build -j 4
cmake_minimum_required(VERSION 3.20)
project(pinning C)
enable_testing()

add_executable(pin pin.c)
target_link_libraries(pin ibverbs)

find_program(SOFTHCA_VM softhca-vm REQUIRED)
# Each build folder has a guest of its own.
string(MD5 guest "${CMAKE_BINARY_DIR}")

# The time limit ends the guest of a run that was interrupted.
add_test(NAME start-guest COMMAND ${SOFTHCA_VM} --start ${guest} --timeout 10m)
# This one fails if the guest's kernel has warned.
add_test(NAME stop-guest COMMAND ${SOFTHCA_VM} --stop ${guest})
set_tests_properties(start-guest PROPERTIES FIXTURES_SETUP guest)
set_tests_properties(stop-guest PROPERTIES FIXTURES_CLEANUP guest)

function(add_guest_test name)
  add_test(NAME ${name} COMMAND ${SOFTHCA_VM} --in ${guest} --timeout 2m ${ARGN})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED guest)
endfunction()

foreach(device mlx5_0 mlx4_0 mthca0)
  add_guest_test(pin-${device} -- $<TARGET_FILE:pin> ${device} 16)
endforeach()

# An ordinary user may lock only 8 MiB.
add_guest_test(pin-as-user --user -- ./pin mlx5_0 16)
set_tests_properties(pin-as-user PROPERTIES PASS_REGULAR_EXPRESSION "ibv_reg_mr: Cannot allocate memory")

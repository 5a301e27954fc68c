cmake_minimum_required(VERSION 3.20)
project(ring C)
find_package(MPI REQUIRED)
set(RING_LOSE 0 CACHE STRING "Lose this much of the token, to see a test fail")

add_executable(ring ring.c)
target_link_libraries(ring MPI::MPI_C)
target_compile_definitions(ring PRIVATE LOSE=${RING_LOSE})

enable_testing()
add_test(NAME one_lap COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:ring> 1)
add_test(NAME many_laps COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:ring> 50)
set_tests_properties(one_lap PROPERTIES LABELS quick)
set_tests_properties(many_laps PROPERTIES TIMEOUT 120)

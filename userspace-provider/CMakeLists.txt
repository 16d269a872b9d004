# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Builds inside rdma-core. To make it one of that tree's providers, copy this folder
# to providers/srxe and uapi/rdma/srxe-abi.h to kernel-headers/rdma/, then append
# add_subdirectory(providers/srxe) to the top CMakeLists.txt.

get_filename_component(SRXE_FOLDER "${CMAKE_CURRENT_SOURCE_DIR}" REALPATH)
find_file(SRXE_ABI srxe-abi.h
  PATHS "${SRXE_FOLDER}/../uapi/rdma" "${PROJECT_SOURCE_DIR}/kernel-headers/rdma"
  NO_DEFAULT_PATH)
if (NOT SRXE_ABI)
  message(FATAL_ERROR "Copy srxe's uapi/rdma/srxe-abi.h to kernel-headers/rdma/")
endif()

set(SRXE_INCLUDE "${CMAKE_CURRENT_BINARY_DIR}/include")
configure_file("${SRXE_ABI}" "${SRXE_INCLUDE}/rdma/srxe-abi.h" COPYONLY)
file(MAKE_DIRECTORY "${SRXE_INCLUDE}/kernel-abi")
add_custom_command(
  OUTPUT "${SRXE_INCLUDE}/kernel-abi/srxe-abi.h"
  COMMAND "${PYTHON_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/buildlib/make_abi_structs.py"
    "${SRXE_ABI}" "${SRXE_INCLUDE}/kernel-abi/srxe-abi.h"
  DEPENDS "${SRXE_ABI}"
  VERBATIM)

include_directories(BEFORE "${SRXE_INCLUDE}")
add_definitions("-DSRXE_PABI=${IBVERBS_PABI_VERSION}")
file(STRINGS "${PROJECT_SOURCE_DIR}/libibverbs/verbs.h" SRXE_FLUSH REGEX IBV_QP_EX_WITH_FLUSH)
if (SRXE_FLUSH)
  add_definitions("-DSRXE_HAVE_FLUSH")
endif()
file(GLOB SRXE_SOURCES CONFIGURE_DEPENDS "*.c")
rdma_provider(srxe ${SRXE_SOURCES} "${SRXE_INCLUDE}/kernel-abi/srxe-abi.h")

# The library's own target is named after the private ABI's number.
add_custom_target(srxe-provider)
add_dependencies(srxe-provider "srxe-rdmav${IBVERBS_PABI_VERSION}")

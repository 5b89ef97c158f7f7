# shellcheck shell=bash
# The cross-build for Windows, its tests under Wine, and the linting of its own files.

command_windows() {
    local options=(-DETWD_WERROR=ON --toolchain "$PWD/packaging/cmake/mingw.cmake"
        '-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O2 -g1 -DNDEBUG')
    need_packages gcc-mingw-w64-x86-64-win32 llvm cmake ninja-build patch protobuf-c-compiler
    need_sources
    need_pages
    if command -v ccache >/dev/null; then
        export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
        options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache)
    fi
    [[ -e build/windows/build.ninja ]] || cmake -S . -B build/windows -G Ninja "${options[@]}" >/dev/null
    say "building build/windows"
    ninja -C build/windows --quiet "$@" | sed '/^ninja: \(Entering\|no work\)/d; /^-- /d' >&2
}

# The tests of live ETW again, with a daemon whose ETW source counts what it runs.
check_reach() {
    local counted=(etwd_counted etw_parts_test_counted etw_order_test_counted)
    command_windows "${counted[@]}"
    find build/windows -name '*.gcda' -delete
    ETWD_COUNTED=1 end_to_end release tests/windows -m etw_source
    PYTHONPATH=tests "$PYTHON" tests/windows/reach.py build/windows
}

stage_windows() {
    command_windows all nng_close_test etw_parts_test etw_order_test schedule_runs symbolize
    command_build release etwd etwctl # with which some tests read results
    need_packages wine wine64 clang lld
    need_grpc_clients
    need_browser
    need_node_for_windows
    end_to_end release tests/windows
    check_reach
}

lint_windows() {
    choose_files 'windows.*\.c$' "$@" || return 0
    need_packages clang-tidy-19
    command_windows etwd_grpc_messages
    say "clang-tidy for Windows"
    # shellcheck disable=SC2154 # choose_files sets it
    printf '%s\n' "${files[@]}" |
        xargs -n 4 -P "$(nproc)" clang-tidy-19 -p build/windows --quiet \
            --extra-arg-before=--target=x86_64-w64-mingw32 2>&1 | sed '/ generated\.$/d; /] Processing file /d'
}

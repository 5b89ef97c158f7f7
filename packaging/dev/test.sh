# shellcheck shell=bash
# The stages of ./dev test, the fuzzers and the benchmarks.

# The sanitizers of GCC 12 and Clang 14 misread the thread-local block of a library that was loaded
# at run time, such as libdw, if malloc puts it 16 bytes into a page. The leak check then crashes:
# https://github.com/google/sanitizers/issues/1322
NO_DYNAMIC_TLS=intercept_tls_get_addr=0

command_test() {
    local stage started
    (($#)) || set -- lint release asan tsan windows package fuzz
    for stage; do
        declare -F "stage_$stage" >/dev/null || die "no stage '$stage'"
        started=$SECONDS
        "stage_$stage"
        say "$stage passed in $((SECONDS - started)) s"
    done
}

unit_tests() {
    ctest --test-dir "$(build_folder "$1")" -j "$(nproc)" --output-on-failure | sed '/^ *Start /d; / Passed /d'
}

# end_to_end FLAVOUR PYTEST-ARGUMENT…
end_to_end() {
    need_packages python3-pytest python3-pytest-xdist python3-protobuf protobuf-compiler python3-pandas \
        python3-jsonschema python3-yaml python3-pyelftools tzdata g++ python3-cryptography openssl \
        python3-grpcio python3-h2 python3-pytest-timeout libnss-wrapper clang lld llvm
    need_nats_server
    need_otlp_definitions
    ETWD_BUILD=$(build_folder "$1") "$PYTHON" -m pytest -q -n 3 --timeout 400 "${@:2}"
}

stage_lint() { command_lint; }

stage_release() {
    need_web_testers
    command_build release
    need_first_release
    need_arrow_readers
    need_grpc_clients
    need_pprof
    need_dotnet_for_windows
    need_msvc_pdbs
    unit_tests release
    end_to_end release
}

# A finding exits with 66, which no test expects of anything.
stage_asan() {
    local -x ASAN_OPTIONS=exitcode=66:$NO_DYNAMIC_TLS UBSAN_OPTIONS=exitcode=66:print_stacktrace=1
    command_build asan
    unit_tests asan
    end_to_end asan -m 'not release_only'
}

stage_tsan() {
    local -x TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=20:suppressions=$PWD/tests/support/tsan.supp
    TSAN_OPTIONS+=:$NO_DYNAMIC_TLS
    command_build tsan
    end_to_end tsan -m 'threads and not release_only'
}

stage_fuzz() { run_fuzzers '-seed=1 -runs=10000 -max_total_time=4'; }

command_fuzz() {
    [[ ${1:-} =~ ^[0-9]+$ ]] || die "usage: ./dev fuzz SECONDS [NAME…]"
    run_fuzzers "-max_total_time=$1" "${@:2}"
}

# run_fuzzers 'OPTION…' [NAME…], one on each processor at a time.
run_fuzzers() {
    local options=$1 name
    local -x ASAN_OPTIONS=$NO_DYNAMIC_TLS
    shift
    if (($# == 0)); then
        for name in tests/fuzz/*_fuzz.c; do set -- "$@" "$(basename "$name" _fuzz.c)"; done
    fi
    need_packages python3-h2 python3-protobuf protobuf-compiler python3-pytest clang lld
    command_build fuzz "${@/%/_fuzz}"
    export -f run_fuzzer say die
    # shellcheck disable=SC2016 # the inner shell expands it
    printf '%s\n' "$@" | PYTHON=$PYTHON xargs -P "${ETWD_FUZZ_JOBS:-$(nproc)}" -I {} \
        bash -ec 'run_fuzzer "$1" "$2"' fuzzer {} "$options"
}

# What it learns, and any finding, stays in build/fuzz/runs.
run_fuzzer() {
    local name=$1 run=build/fuzz/runs/$1 seeds=tests/fuzz/seeds/$1 options
    read -ra options <<<"$2"
    mkdir -p "$run/inputs"
    if [[ -d $seeds ]]; then cp "$seeds"/* "$run/inputs"; fi
    if [[ -e $seeds.py ]]; then "$PYTHON" "$seeds.py" "$run/inputs"; fi
    if ! "build/fuzz/tests/${name}_fuzz" "${options[@]}" -timeout=60 -rss_limit_mb=2048 \
        "-artifact_prefix=$run/" "$run/inputs" 2>"$run/log"; then
        tail -n 60 "$run/log" >&2
        die "the fuzzer '$name' has a finding, in $run"
    fi
    say "fuzzer $name: $(tail -n 1 "$run/log")"
}

command_bench() {
    need_packages python3-protobuf protobuf-compiler python3-grpcio python3-h2 redis-server time linux-perf \
        python3-pytest clang lld llvm
    command_build release
    if [[ " ${*:-files} " == *" files "* ]]; then need_first_release optimised; fi
    if [[ " ${*:-etw} " == *" etw "* ]]; then
        command_windows
        need_packages wine wine64
    fi
    "$PYTHON" -m bench "$@"
}

command_demo() {
    need_packages python3
    command_build release etwd etwctl frame_profiler
    (cd "$CALLER" && "$PYTHON" -u "$OLDPWD/examples/demo.py" "$@")
}

command_soak() {
    need_packages python3-h2 python3-protobuf protobuf-compiler
    command_build release
    "$PYTHON" -m support.soak "$@"
}

# shellcheck shell=bash
# The web pages: their packages, their bundle and their linters.

WEB=clients/etwctl/dashboard/web

# need_node_modules bundler|linters. The linters' packages include the bundler's.
need_node_modules() {
    local stamp=$WEB/node_modules/.has omit=--omit=dev
    if ! command -v node >/dev/null || ! command -v npm >/dev/null; then need_packages nodejs npm; fi
    cmp -s "$WEB/package-lock.json" "$stamp-$1" && return 0
    command -v npm >/dev/null || die "the web pages need Node.js 18 or later, and npm"
    [[ $1 == linters ]] && omit=--include=dev
    say "installing the web pages' $1"
    (cd "$WEB" && npm ci "$omit" --prefer-offline --loglevel=error >/dev/null)
    cp "$WEB/package-lock.json" "$stamp-bundler"
    cp "$WEB/package-lock.json" "$stamp-$1"
}

# Makes build/web/pages.c, which every flavour compiles, unless it is newer than its sources.
need_pages() {
    local pages=build/web/pages.c
    if [[ -e $pages && ! $(find "$WEB" -name node_modules -prune -o -newer "$pages" -print -quit) ]]; then
        return 0
    fi
    need_node_modules bundler
    say "bundling the web pages"
    (cd "$WEB" && node bundle.js "$OLDPWD/build/web")
}

# shellcheck disable=SC2154 # choose_files sets `files`
format_web() {
    choose_files '\.(tsx?|js|css)$' "$@" || return 0
    need_node_modules linters
    "$WEB/node_modules/.bin/prettier" --log-level warn --write "${files[@]}"
}

lint_web() {
    choose_files "^$WEB/.*\.(tsx?|js|css)$" "$@" || return 0
    need_node_modules linters
    say "prettier, tsc, eslint"
    (
        cd "$WEB" || exit
        PATH=$PWD/node_modules/.bin:$PATH
        prettier --log-level warn --check "${files[@]#"$WEB/"}"
        tsc
        eslint --no-warn-ignored "${files[@]#"$WEB/"}"
    )
}

need_browser() {
    # Selenium needs the name localhost, which a minimal Debian gets from netbase.
    need_packages netbase chromium chromium-driver python3-selenium
}

# What the tests of the pages and the metrics run. Installing Debian's prometheus would start its
# server, so it and promtool are only taken out of the package.
need_web_testers() {
    need_browser
    if [[ -x build/tools/prometheus ]] || ! command -v apt-get >/dev/null; then
        return 0
    fi
    say "fetching prometheus"
    local scratch package packages=(prometheus)
    grep -qs '^12\.' /etc/debian_version || packages+=(promtool)
    scratch=$(mktemp -d)
    (
        cd "$scratch" || exit
        download=(apt-get -qq -o "APT::Sandbox::User=$(id -un)" download "${packages[@]}")
        "${download[@]}" || { as_root apt-get update -qq && "${download[@]}"; }
        for package in ./*.deb; do dpkg-deb -x "$package" .; done
    )
    install -D -t build/tools "$scratch"/usr/bin/{promtool,prometheus}
    rm -r "$scratch"
}

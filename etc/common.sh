# shellcheck shell=bash
# What the project's scripts share: the checkout's place, the cache, packages and quiet builds.

PATH=$PATH:/usr/sbin:/sbin
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
# shellcheck disable=SC2034 # for the scripts that source this one
cache=${IBAL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ibal}

# shellcheck disable=SC2034
build_packages=(gcc libc6-dev cmake ninja-build pkgconf libisal2 libibverbs-dev libibumad-dev
	librdmacm-dev libpcap-dev)
# shellcheck disable=SC2034
network_packages=(iproute2 iputils-ping iperf3)
# shellcheck disable=SC2034
cross_packages=(gcc-mingw-w64-x86-64-win32 gcc-mingw-w64-i686-win32 gcc-aarch64-linux-gnu
	libc6-dev-arm64-cross xz-utils)

script=$(realpath --relative-to="$root" "$0")

say() { echo "$script: $*" >&2; }

die() {
	say "$@"
	exit "${failure_status:-1}"
}

# Runs a command, and shows its output, on stderr, only if it fails.
quietly() {
	local output status=0
	output=$("$@" 2>&1 </dev/null) || status=$?
	((status == 0)) || echo "$output" >&2
	return $status
}

# Installs those of the named Debian packages that are missing.
need_packages() {
	if ! command -v dpkg-query >/dev/null; then
		say "not a Debian system; assuming that it has the equivalents of: $*"
		return
	fi
	local installed package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null) || true
	for package; do
		grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	say "installing ${missing[*]}"
	if ((EUID != 0)); then
		sudo true || die "cannot install packages; as root, run: apt-get install ${missing[*]}"
		apt=(sudo "${apt[@]}")
	fi
	# Scripts that run side by side take turns.
	{
		flock 9
		# One unreachable source fails the update, and need not fail the installation.
		quietly "${apt[@]}" update || true
		quietly "${apt[@]}" -o DPkg::Lock::Timeout=300 install -y --no-install-recommends \
			"${missing[@]}" || die "cannot install ${missing[*]}"
	} 9<"$root/etc"
}

# ninja_gently FOLDER [ARG...] gives way to tests that run meanwhile.
ninja_gently() {
	nice ninja --quiet -j "$(nproc)" -C "$@"
}

# in_turn PRESET COMMAND... runs COMMAND while no other script changes build/PRESET.
in_turn() {
	mkdir -p "$root/build/$1"
	{ flock 9 && "${@:2}" 9>&-; } 9>"$root/build/$1/lock"
}

update_tree() {
	local folder=$root/build/$1
	if [[ ! -e $folder/build.ninja || $root/CMakePresets.json -nt $folder/build.ninja ]]; then
		quietly cmake -S "$root" --preset "$1" || return
		touch "$folder/build.ninja"
	fi
	quietly ninja_gently "$folder" "${@:2}"
}

# build PRESET [TARGET...] brings build/PRESET up to date. Callers may run at the same time.
build() {
	in_turn "$1" update_tree "$@" || die "the $1 build failed"
}

# install_build PRESET PREFIX [ARG...]
install_build() {
	in_turn "$1" quietly cmake --install "$root/build/$1" --prefix "${@:2}"
}

# fetch_debian ARG... runs apt-get with private state, which needs no root and changes nothing on
# the machine. It reads the machine's own sources, each for source packages as well.
fetch_debian() {
	local state=$cache/apt file etc list parts
	eval "$(apt-config shell list Dir::Etc::sourcelist/f parts Dir::Etc::sourceparts/d)"
	etc=$state/sources
	rm -rf "$etc"
	mkdir -p "$etc" "$state/lists/partial"
	for file in "$list" "$parts"*.list "$parts"*.sources; do
		[[ -f $file ]] || continue
		sed -E -e '/^deb-src/d' -e 's/^deb([[:space:]].*)/&\ndeb-src\1/' \
			-e 's/^Types:.*/Types: deb deb-src/' "$file" >"$etc/${file##*/}"
	done
	local apt=(apt-get -qq -o Dir::Etc::sourcelist=/dev/null -o "Dir::Etc::sourceparts=$etc"
		-o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state" -o Acquire::Languages=none)
	quietly "${apt[@]}" update || true
	quietly "${apt[@]}" "$@"
}

# cached NAME COMMAND... makes $cache/NAME once, by running COMMAND in an empty folder.
cached() {
	local folder=$cache/$1
	[[ ! -d $folder ]] || return 0
	mkdir -p "$cache"
	(
		flock 9
		[[ ! -d $folder ]] || exit 0
		rm -rf "$folder.new"
		mkdir "$folder.new"
		cd "$folder.new" || exit
		"${@:2}" 9<&-
		mv "$folder.new" "$folder"
	) 9<"$cache"
}

# From here on, programs meet none of the user's programs or settings, and leave no files.
use_private_fabric() {
	unset IBAL_NODE IBAL_ROCE IBAL_CAPTURE
	IBAL_FABRIC_DIR=$(mktemp -d /dev/shm/ibal-private.XXXXXX)
	trap 'rm -rf "$IBAL_FABRIC_DIR"' EXIT
	export IBAL_FABRIC_DIR IBAL_FABRIC=private$$ IBAL_ADAPTERS=soft
}

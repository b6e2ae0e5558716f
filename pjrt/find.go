package pjrt

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/fault"
)

const (
	pluginVariable = "TENON_PJRT_PLUGIN"
	installHint    = `get one with pip install "jax[cuda13]" or pip install xla-cpu-pjrt, ` +
		"or set " + pluginVariable + " to its path"
)

// The platforms, as the names of their devices begin.
const (
	cuda   = "cuda"
	rocm   = "rocm"
	tpu    = "tpu"
	xlaCPU = "xla-cpu" // since cpu is Tenon's own
)

// platformOf tells a plugin's platform without starting it, or returns "" if the file's name does not say.
func platformOf(path string) string {
	words := strings.FieldsFunc(filepath.Base(path), func(r rune) bool { return strings.ContainsRune("_-.", r) })
	for _, word := range words {
		switch word = strings.TrimPrefix(word, "lib"); word {
		case cuda, rocm, tpu:
			return word
		case "cpu":
			return xlaCPU
		}
	}
	return ""
}

// Find returns the paths in TENON_PJRT_PLUGIN, which is a list like PATH. Without that, it returns the plugins that pip
// has installed on PYTHONPATH, in the active virtual or conda environment, for the python3 on PATH, and for the user.
func Find() []string {
	if listed := os.Getenv(pluginVariable); listed != "" {
		return filepath.SplitList(listed)
	}
	var paths []string
	for _, packages := range packageFolders() {
		for _, pattern := range []string{"jax_plugins/*/*_plugin.so", "libtpu/libtpu.so", "xla_plugins/*/*.so"} {
			paths = append(paths, within(packages, pattern)...)
		}
	}
	return paths
}

// packageFolders lists each folder that may hold Python's packages once.
func packageFolders() (folders []string) {
	candidates := filepath.SplitList(os.Getenv("PYTHONPATH"))
	for _, prefix := range pythonPrefixes() {
		candidates = append(candidates, within(prefix, "lib/python3*/*-packages")...)
		candidates = append(candidates, within(prefix, "lib64/python3*/*-packages")...)
	}
	var seen []fs.FileInfo
	for _, candidate := range candidates {
		folder, err := os.Stat(candidate)
		if err == nil && !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(folder, other) }) {
			seen = append(seen, folder)
			folders = append(folders, candidate)
		}
	}
	return folders
}

func pythonPrefixes() []string {
	prefixes := []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")}
	if python, err := exec.LookPath("python3"); err == nil {
		prefix := filepath.Dir(filepath.Dir(python))
		prefixes = append(prefixes, prefix, filepath.Join(prefix, "local")) // where Debian's pip installs
	}
	if home, err := os.UserHomeDir(); err == nil {
		prefixes = append(prefixes, filepath.Join(home, ".local"))
	}
	return slices.DeleteFunc(prefixes, func(prefix string) bool { return prefix == "" })
}

// within matches a pattern below a folder, whose own name is no pattern.
func within(folder, pattern string) (paths []string) {
	matches, _ := fs.Glob(os.DirFS(folder), pattern) // the patterns are well formed
	for _, match := range matches {
		paths = append(paths, filepath.Join(folder, match))
	}
	return paths
}

// Open returns the device with a name such as "cuda:1" from the plugins that [Find] gives. A
// platform alone, such as "cuda" or "xla-cpu", is its first device, and so is the path of a
// plugin. "cpu" and "" are Tenon's own CPU, which needs no plugin.
//
// It starts no plugin whose file is named for another platform.
func Open(name string) (tenon.Device, error) {
	if name == "" || name == tenon.DefaultDevice().String() {
		return tenon.DefaultDevice(), nil
	}
	if filepath.Base(name) != name || filepath.Ext(name) != "" {
		return firstDevice(name)
	}
	paths := Find()
	if len(paths) == 0 {
		return tenon.Device{}, fault.New(tenon.ErrBackend,
			"the device %q needs a PJRT plugin, and none was found; %s", name, installHint)
	}
	platform, _, _ := strings.Cut(name, ":")
	offered, failures := []string{"cpu"}, ""
	var named, unnamed []string
	for _, path := range paths {
		switch own := platformOf(path); own {
		case platform:
			named = append(named, path)
		case "":
			unnamed = append(unnamed, path)
		default:
			offered = append(offered, own)
		}
	}
	for _, path := range append(named, unnamed...) {
		p, err := Load(path, Options{})
		if err != nil {
			failures += fmt.Sprintf("; %v", err)
			continue
		}
		for _, d := range p.devices {
			if d.String() == name || d.String() == name+":0" {
				return d, nil
			}
			offered = append(offered, d.String())
		}
	}
	if len(named) == 0 && slices.Contains([]string{cuda, xlaCPU}, platform) {
		failures += fmt.Sprintf("; no plugin for %s was found; %s", platform, installHint)
	}
	return tenon.Device{}, fault.New(tenon.ErrBackend,
		"no device is named %q; there are %s%s", name, strings.Join(offered, ", "), failures)
}

func firstDevice(path string) (tenon.Device, error) {
	p, err := Load(path, Options{})
	if err != nil {
		return tenon.Device{}, err
	}
	if len(p.devices) == 0 {
		return tenon.Device{}, fault.New(tenon.ErrBackend, "the PJRT plugin %s has no devices", path)
	}
	return p.devices[0], nil
}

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

// Find returns the paths in TENON_PJRT_PLUGIN, which is a list like PATH. Without that, it returns the plugins
// that pip has installed in the active virtual or conda environment, for the python3 on PATH, and for the user.
func Find() []string {
	if listed := os.Getenv(pluginVariable); listed != "" {
		return filepath.SplitList(listed)
	}
	var paths []string
	for _, prefix := range pythonPrefixes() {
		for _, packages := range within(prefix, "lib/python3*/*-packages") {
			for _, pattern := range []string{"jax_plugins/*/*_plugin.so", "libtpu/libtpu.so", "xla_plugins/*/*.so"} {
				for _, path := range within(packages, pattern) {
					if !slices.Contains(paths, path) {
						paths = append(paths, path)
					}
				}
			}
		}
	}
	return paths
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
func Open(name string) (tenon.Device, error) {
	if name == "" || name == tenon.DefaultDevice().String() {
		return tenon.DefaultDevice(), nil
	}
	paths, isPath := Find(), filepath.Base(name) != name || filepath.Ext(name) != ""
	if isPath {
		paths = []string{name}
	}
	offered, failures := []string{"cpu"}, ""
	for _, path := range paths {
		p, err := Load(path, Options{})
		if err != nil && isPath {
			return tenon.Device{}, err
		} else if err != nil {
			failures += fmt.Sprintf("; %v", err)
			continue
		}
		for _, d := range p.devices {
			if isPath || d.String() == name || d.String() == name+":0" {
				return d, nil
			}
			offered = append(offered, d.String())
		}
	}
	if len(paths) == 0 {
		return tenon.Device{}, fault.New(tenon.ErrBackend,
			"the device %q needs a PJRT plugin, and none was found; %s", name, installHint)
	}
	return tenon.Device{}, fault.New(tenon.ErrBackend,
		"no device is named %q; there are %s%s", name, strings.Join(offered, ", "), failures)
}

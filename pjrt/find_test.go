package pjrt_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/pjrt"
)

// emptyMachine returns a virtual environment, which is the only place where a plugin could be.
func emptyMachine(t *testing.T) string {
	for _, name := range []string{"TENON_PJRT_PLUGIN", "PYTHONPATH", "CONDA_PREFIX", "PATH", "HOME", "USERPROFILE"} {
		t.Setenv(name, "")
	}
	venv := filepath.Join(t.TempDir(), "my [venv]")
	t.Setenv("VIRTUAL_ENV", venv)
	return venv
}

func install(venv, file string) string {
	path := filepath.Join(venv, "lib/python3.12/site-packages", file)
	must(0, os.MkdirAll(filepath.Dir(path), 0o777))
	must(0, os.WriteFile(path, []byte("not a library"), 0o666))
	return path
}

func TestFindPrefersAcceleratorsAndThenTheVariable(t *testing.T) {
	venv := emptyMachine(t)
	cpu, cuda := install(venv, "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"), install(venv, "jax_plugins/xla_cuda13/xla_cuda_plugin.so")
	install(venv, "jaxlib/_jax.so")
	if got := pjrt.Find(); !slices.Equal(got, []string{cuda, cpu}) {
		t.Errorf("found %v", got)
	}
	t.Setenv("TENON_PJRT_PLUGIN", "a.so"+string(filepath.ListSeparator)+"b.so")
	if got := pjrt.Find(); !slices.Equal(got, []string{"a.so", "b.so"}) {
		t.Errorf("found %v", got)
	}
}

func TestFindListsAPluginOnPYTHONPATHOnce(t *testing.T) {
	plugin := install(emptyMachine(t), "libtpu/libtpu.so")
	for _, venv := range []string{os.Getenv("VIRTUAL_ENV"), ""} {
		t.Setenv("VIRTUAL_ENV", venv)
		t.Setenv("PYTHONPATH", filepath.Dir(filepath.Dir(plugin)))
		if got := pjrt.Find(); !slices.Equal(got, []string{plugin}) {
			t.Errorf("found %v", got)
		}
	}
}

// None of these files loads, so the error names each one that was tried.
func TestOpenStartsOnlyThePluginThatIsAskedFor(t *testing.T) {
	venv := emptyMachine(t)
	plugins := map[string]string{
		"cuda:1":  install(venv, "jax_plugins/xla_cuda13/xla_cuda_plugin.so"),
		"rocm":    install(venv, "jax_plugins/xla_rocm7/xla_rocm_plugin.so"),
		"tpu":     install(venv, "libtpu/libtpu.so"),
		"xla-cpu": install(venv, "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"),
	}
	unknown := install(venv, "jax_plugins/other/other_plugin.so")
	for name := range plugins {
		_, err := pjrt.Open(name)
		wantError(t, err, tenon.ErrBackend, unknown)
		for other, path := range plugins {
			if strings.Contains(err.Error(), path) != (other == name) {
				t.Errorf("for %s and the plugin of %s: %v", name, other, err)
			}
		}
	}
}

func TestMissingAndBrokenPluginsAreErrors(t *testing.T) {
	venv := emptyMachine(t)
	if d, err := pjrt.Open("cpu"); err != nil || d != tenon.DefaultDevice() {
		t.Errorf("got %v, %v", d, err)
	}
	_, err := pjrt.Open("cuda")
	wantError(t, err, tenon.ErrBackend, `"cuda"`, "pip install", "TENON_PJRT_PLUGIN")
	_, err = pjrt.Open("nowhere/plugin.so")
	wantError(t, err, tenon.ErrBackend, "nowhere/plugin.so", "no such file", "pip install")

	broken := install(venv, "jax_plugins/xla_cuda13/xla_cuda_plugin.so")
	_, err = pjrt.Open("cuda")
	wantError(t, err, tenon.ErrBackend, `no device is named "cuda"; there are cpu`, broken)
	_, err = pjrt.Load(broken, pjrt.Options{Compiler: map[string]any{"level": uint8(1)}})
	wantError(t, err, tenon.ErrBackend, "the flag level is a uint8")
}

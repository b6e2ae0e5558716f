// Package pjrttest gives integration tests the devices of XLA's CPU plugin.
package pjrttest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/pjrt"
)

// Path returns the plugin that is installed for the Python that TENON_PYTHON names.
func Path(t testing.TB) string {
	t.Helper()
	t.Setenv("VIRTUAL_ENV", filepath.Dir(filepath.Dir(os.Getenv("TENON_PYTHON"))))
	for _, path := range pjrt.Find() {
		if strings.Contains(filepath.Base(path), "cpu") {
			return path
		}
	}
	t.Fatal("set TENON_PYTHON to a Python that has tools/reference/requirements.txt, " +
		"or TENON_PJRT_PLUGIN to XLA's CPU plugin")
	return ""
}

// Plugin returns the plugin with four devices, its default compiler, and no cache.
func Plugin(t testing.TB) *pjrt.Plugin {
	t.Helper()
	return load(t, nil)
}

// Quick is Plugin with XLA's older code generator and no optimisation, which compiles several times sooner.
func Quick(t testing.TB) *pjrt.Plugin {
	t.Helper()
	return load(t, map[string]any{
		"xla_backend_optimization_level":       0,
		"xla_cpu_parallel_codegen_split_count": 1,
		"xla_cpu_use_fusion_emitters":          false,
		"xla_llvm_disable_expensive_passes":    true,
	})
}

func load(t testing.TB, flags map[string]any) *pjrt.Plugin {
	t.Helper()
	t.Setenv("TENON_PJRT_CACHE", "off")
	plugin, err := pjrt.Load(Path(t), pjrt.Options{Client: map[string]any{"cpu_device_count": 4}, Compiler: flags})
	if err != nil {
		t.Fatal(err)
	}
	return plugin
}

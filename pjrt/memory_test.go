//go:build integration && linux

package pjrt_test

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/gctest"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
)

func residentBytes() int {
	debug.FreeOSMemory()
	var size, resident int
	must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &size, &resident))
	return resident * os.Getpagesize()
}

func TestMemoryIsFlatOverTenThousandCalls(t *testing.T) {
	plugin := pjrttest.Quick(t)
	f := tenon.Compile(tensor.Neg, tenon.OnDevice(plugin.Devices()[2]))
	calls := func(count int, x tensor, release bool) (peak int) {
		for range count {
			y := must(f.Call(t.Context(), x))
			if peak = max(peak, plugin.BytesInUse()[2]); release {
				tenon.Release(y)
			}
		}
		return peak
	}
	small := tenon.Wrap(make([]float32, 1024))
	calls(1000, small, true)
	before := residentBytes()
	if peak := calls(10_000, small, true); peak != 4096 {
		t.Errorf("with Release, the device held up to %d bytes", peak)
	}
	if grown := residentBytes() - before; grown > 2<<20 {
		t.Errorf("the process grew by %d bytes", grown)
	}

	// Go's own heap hardly grows here, so it would never collect these 1,000 MiB by itself.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	if peak := calls(1000, tenon.Wrap(make([]float32, 1<<18)), false); peak > 256<<20 {
		t.Errorf("without Release, the device held up to %d MiB", peak>>20)
	}
	if !gctest.Until(func() bool { return plugin.BytesInUse()[2] == 0 }) {
		t.Errorf("%d bytes were never freed", plugin.BytesInUse()[2])
	}
}

func TestAProgramWithoutThisPackageIsStatic(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "tour")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../examples/tour")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	file := must(elf.Open(binary))
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
		t.Errorf("it links %v", must(file.ImportedLibraries()))
	}
}

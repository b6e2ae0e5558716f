package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/pjrt"
)

const (
	queryLimit = 10 * time.Second
	openLimit  = 45 * time.Second // a cold disk must first give up a gigabyte of libraries
)

// An installation is what peers/find_plugin.py finds.
type installation struct {
	Python, Toolkit, Ptxas       string
	Packages, Plugins, Libraries []string
}

// variables has Tenon use what JAX would. The user's own settings win.
func (in installation) variables() (env []string) {
	joined := func(separator string, items ...string) string {
		return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), separator)
	}
	if len(in.Plugins) > 0 {
		env = append(env, "TENON_PJRT_PLUGIN="+cmp.Or(os.Getenv("TENON_PJRT_PLUGIN"), in.Plugins[0]))
	}
	if len(in.Libraries) > 0 {
		env = append(env, "LD_LIBRARY_PATH="+joined(":", strings.Join(in.Libraries, ":"), os.Getenv("LD_LIBRARY_PATH")))
	}
	if in.Toolkit != "" {
		env = append(env, "XLA_FLAGS="+joined(" ", "--xla_gpu_cuda_data_dir='"+in.Toolkit+"'", os.Getenv("XLA_FLAGS")))
	}
	return env
}

// describeMachine begins the report, and sets s.env.
func (s *session) describeMachine(ctx context.Context) {
	r := s.report
	r.printf("Tenon %s on %s, %s\n", commit, s.device, time.Now().UTC().Format(time.DateTime+" MST"))
	r.fact("Host", fmt.Sprintf("%d processors; built with %s", runtime.NumCPU(), runtime.Version()))
	if s.device == "cuda" {
		gpus, err := s.nvidiaSMI(ctx, "--query-gpu=name,driver_version,memory.total,memory.used", "--format=csv")
		if err != nil {
			gpus = "nvidia-smi: " + err.Error()
		}
		r.fact("GPU", strings.ReplaceAll(gpus, "\n", "; "))
	}
	var found installation
	text, err := s.output(ctx, "Python", queryLimit, s.script("find_plugin.py", platforms[s.device]))
	if err == nil {
		err = json.Unmarshal([]byte(text), &found)
	}
	if err != nil {
		r.fail("Python", err)
	}
	s.env = found.variables()
	r.fact("Python", cmp.Or(found.Python, failed))
	r.fact("Packages", cmp.Or(strings.Join(found.Packages, ", "), "none"))
	if s.device == "cuda" {
		r.fact("ptxas", cmp.Or(found.Ptxas, "not found, so XLA looks for itself"))
	}
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "XLA_") || strings.HasPrefix(variable, "TENON_PJRT_") {
			r.fact("Set", variable)
		}
	}
	s.tryOpening(ctx)
}

// tryOpening opens the device with the paths from Python, as the parts do, and also as a user's program would.
func (s *session) tryOpening(ctx context.Context) {
	unaided := []string{}
	if python, err := exec.LookPath(s.python); err == nil {
		python, _ = filepath.Abs(python)
		unaided = append(unaided, "PATH="+filepath.Dir(python)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	}
	ways := []struct {
		label  string
		env    []string
		result string
	}{{label: "Open, with JAX's paths", env: s.env}, {label: "Open, unaided", env: unaided}}
	var all sync.WaitGroup
	for i := range ways {
		all.Go(func() {
			way := &ways[i]
			var err error
			way.result, err = s.output(ctx, way.label, openLimit, s.self("open", way.env, s.device))
			if err != nil {
				way.result = failed
				s.report.fail(way.label, err)
			}
		})
	}
	all.Wait()
	for _, way := range ways {
		s.report.fact(way.label, way.result)
	}
}

// tryDevice is a process that runs a product and an exponential, and then describes the plugin.
func tryDevice(args []string) error {
	device, err := pjrt.Open(args[0])
	if err != nil {
		return err
	}
	x := tenon.FromSlice([]float32{1, -1, 1, -1}, 2, 2).To(device)
	got, err := tenon.Data[float32](x.MatMul(x).Exp())
	if err != nil {
		return err
	}
	if !slices.Equal(got, []float32{1, 1, 1, 1}) {
		return fmt.Errorf("the exponentials of four zeros are %v", got)
	}
	for _, path := range pjrt.Find() {
		if plugin, err := pjrt.Load(path, pjrt.Options{}); err == nil && slices.Contains(plugin.Devices(), device) {
			fmt.Printf("%v: %v\n", device, plugin)
			return nil
		}
	}
	return fmt.Errorf("%v belongs to no plugin", device)
}

func (s *session) nvidiaSMI(ctx context.Context, args ...string) (string, error) {
	return s.output(ctx, "nvidia-smi", queryLimit, func(ctx context.Context) *exec.Cmd {
		return exec.CommandContext(ctx, "nvidia-smi", args...)
	})
}

// deviceMemory returns the MiB that each process holds on the GPU. In a container the driver may list none.
func (s *session) deviceMemory(ctx context.Context) map[int]int {
	if s.device != "cuda" {
		return nil
	}
	listing, _ := s.nvidiaSMI(ctx, "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits")
	return parseMemory(listing)
}

func parseMemory(listing string) map[int]int {
	held := map[int]int{}
	for line := range strings.Lines(listing) {
		var process, mebibytes int
		if _, err := fmt.Sscanf(line, "%d, %d", &process, &mebibytes); err == nil {
			held[process] += mebibytes
		}
	}
	return held
}

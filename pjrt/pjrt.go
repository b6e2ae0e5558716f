// Package pjrt runs Tenon programs on GPUs and other accelerators, through XLA.
//
// It loads a PJRT plugin, the shared library in which XLA and its runtime are shipped, without
// cgo. The plugin's devices are [tenon.Device] values: see [tenon.Tensor.To], [tenon.OnDevice]
// and [tenon.NewMesh].
//
// A bad index or divisor is the same error as on the CPU. docs/devices.md lists what differs.
package pjrt

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/runtime/device"
	"github.com/tenon-ml/tenon/pjrt/internal/capi"
)

// Options are the options of [Load]. The values in the maps are strings, ints, float64s or bools, and in Client
// also []int.
type Options struct {
	// Client has the plugin's own options, such as "cpu_device_count", "memory_fraction" or "visible_devices".
	// They override JAX's environment variables, which docs/devices.md lists.
	Client map[string]any
	// Compiler has XLA's flags, such as "xla_backend_optimization_level".
	Compiler map[string]any
	// CompileOnly has Client describe hardware that need not be there. [tenon.Func.Explain]
	// then compiles for it, and anything that would hold or compute values fails.
	CompileOnly bool
}

// Plugin is a loaded plugin. It stays loaded until the process ends.
type Plugin struct {
	description string
	driver      *driver
	devices     []tenon.Device
}

var loaded = struct {
	sync.Mutex
	libraries map[string]*capi.API
	plugins   map[string]*Plugin
}{libraries: map[string]*capi.API{}, plugins: map[string]*Plugin{}}

// Load starts the plugin in a shared library. The same path and options give the same Plugin.
// A GPU's memory is taken as it is needed. A failure is a [tenon.ErrBackend].
func Load(path string, o Options) (*Plugin, error) {
	p, err := load(path, o)
	if err != nil {
		return nil, fault.New(tenon.ErrBackend, "cannot load the PJRT plugin %s: %v", path, err)
	}
	return p, nil
}

func load(path string, o Options) (*Plugin, error) {
	file, err := os.Stat(path)
	if err != nil || file.IsDir() {
		return nil, fmt.Errorf("there is no such file; %s", installHint)
	}
	installed, err := filepath.Abs(path) // pip's other packages lie beside a link, not its target
	if err == nil {
		path, err = filepath.EvalSymlinks(installed)
	}
	if err != nil {
		return nil, err
	}
	loaded.Lock()
	defer loaded.Unlock()
	key := fmt.Sprintf("%q %#v", path, o)
	if p := loaded.plugins[key]; p != nil {
		return p, nil
	}
	flags, err := encodeFlags(exactFlags, cudaFlags(installed), o.Compiler)
	if err != nil {
		return nil, err
	}
	if !o.CompileOnly {
		// This comes first, since the plugin looks for CUDA's runtime only once, as it is loaded.
		if err := loadCUDALibraries(installed); err != nil {
			return nil, err
		}
	}
	api, err := openLibrary(path)
	if err != nil {
		return nil, err
	}
	client, err := start(api, installed, o)
	if err != nil {
		return nil, err
	}
	identity := fmt.Sprint(key, file.Size(), file.ModTime().UnixNano())
	p := newPlugin(newDriver(client, flags, identity), api.Version(), path)
	loaded.plugins[key] = p
	return p, nil
}

// openLibrary needs the lock of loaded.
func openLibrary(path string) (*capi.API, error) {
	if api := loaded.libraries[path]; api != nil {
		return api, nil
	}
	// XLA otherwise writes a line to standard error for each thing that it does. JAX sets the same.
	const logVariable, warningsAndErrors = "TF_CPP_MIN_LOG_LEVEL", "1"
	if os.Getenv(logVariable) == "" {
		_ = os.Setenv(logVariable, warningsAndErrors) // both are well formed
	}
	api, err := capi.Open(path)
	if err == nil {
		loaded.libraries[path] = api
	}
	return api, err
}

func start(api *capi.API, path string, o Options) (*capi.Client, error) {
	if o.CompileOnly {
		client, err := api.Describe(o.Client)
		if err != nil {
			return nil, fmt.Errorf("its options describe no hardware: %w", err)
		}
		return client, nil
	}
	options, err := clientOptions(platformOf(path), api.IsGPU(), o.Client)
	if err != nil {
		return nil, err
	}
	client, err := api.NewClient(options)
	if err != nil {
		const advice = "check its options, and that its hardware and driver are there"
		return nil, fmt.Errorf("it did not start; %s: %w", advice, err)
	}
	return client, nil
}

func newPlugin(d *driver, version, path string) *Plugin {
	p := &Plugin{driver: d}
	platform := strings.ToLower(d.client.Platform)
	if platform == "cpu" {
		platform = xlaCPU
	}
	var kinds []string
	for unit, own := range d.client.Devices {
		id := device.Register(device.Device{Name: fmt.Sprintf("%s:%d", platform, unit), Driver: d, Units: []int{unit}})
		p.devices = append(p.devices, tenon.Device(id.Ref()))
		kinds = append(kinds, own.Kind)
	}
	hardware := cmp.Or(strings.Join(slices.Compact(kinds), " and "), "no device")
	p.description = fmt.Sprintf("%s, PJRT %s, %s", hardware, version, path)
	return p
}

// Devices returns the plugin's devices, which have names such as "cuda:0".
func (p *Plugin) Devices() []tenon.Device { return slices.Clone(p.devices) }

// BytesInUse returns how much memory tensors hold on each of [Plugin.Devices].
func (p *Plugin) BytesInUse() []int { return p.driver.usage.perUnit() }

// String gives the kind of the hardware, the version of the API and the library's path.
func (p *Plugin) String() string { return p.description }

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

// Options are the options of [Load]. The values in the maps are strings, ints, float64s or bools.
type Options struct {
	// Client has the plugin's own options, such as "cpu_device_count" or "memory_fraction".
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

const mostCPUDevices = 1024

var loaded = struct {
	sync.Mutex
	libraries map[string]*capi.API
	plugins   map[string]*Plugin
}{libraries: map[string]*capi.API{}, plugins: map[string]*Plugin{}}

// Load starts the plugin in a shared library. The same path and options give the same Plugin.
// A failure is a [tenon.ErrBackend].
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
	path, err = filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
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
	// The CPU plugin does not check its one option, and ends the process over a bad one.
	if given, ok := o.Client["cpu_device_count"]; ok {
		if count, _ := given.(int); count < 1 || count > mostCPUDevices {
			return nil, fmt.Errorf("cpu_device_count must be an int from 1 to %d, not %#v", mostCPUDevices, given)
		}
	}
	flags, err := encodeFlags(o.Compiler)
	if err != nil {
		return nil, err
	}
	api := loaded.libraries[path]
	if api == nil {
		api, err = capi.Open(path)
		if err != nil {
			return nil, err
		}
		loaded.libraries[path] = api
	}
	start := api.NewClient
	if o.CompileOnly {
		start = api.Describe
	}
	client, err := start(o.Client)
	if err != nil {
		const advice = "check its options, and that its hardware and driver are there"
		return nil, fmt.Errorf("it did not start; %s: %w", advice, err)
	}
	identity := fmt.Sprint(key, file.Size(), file.ModTime().UnixNano())
	p := newPlugin(newDriver(client, flags, identity), api.Version(), path)
	loaded.plugins[key] = p
	return p, nil
}

func newPlugin(d *driver, version, path string) *Plugin {
	p := &Plugin{driver: d}
	platform := strings.ToLower(d.client.Platform)
	if platform == "cpu" {
		platform = "xla-cpu" // since cpu is Tenon's own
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

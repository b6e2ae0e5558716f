// Package device is where an accelerator's runtime plugs into the engine. It links no
// library itself: a package that does, such as pjrt, registers its devices here.
package device

import (
	"io"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/dtype"
)

// Driver is a runtime with some numbered units, such as the GPUs of one machine. Its
// methods, and those of what it returns, are safe from many goroutines.
type Driver interface {
	// Upload copies row-major values to a unit.
	Upload(unit int, dt dtype.DType, dims []int, data []byte) (Shard, error)
	// Compile prepares a StableHLO module that has one partition for each of units.
	Compile(module Module, units []int) (Executable, error)
}

// Module is written out by the driver, so that a program with no driver does not link the writer.
type Module interface {
	WriteStableHLO(to io.Writer) error
}

// Shard is values in the memory of one unit.
type Shard interface {
	Download(dt dtype.DType, dims []int, into []byte) error
	Free()
}

// Executable is a compiled module. The garbage collector frees it.
type Executable interface {
	// Run takes and returns the shards of each unit. It may overwrite the
	// arguments that the module marks as donated, except those listed in kept.
	Run(args [][]Shard, results int, kept []int) ([][]Shard, error)
}

// Device is one unit, or a mesh of them.
type Device struct {
	Name   string
	Driver Driver
	Units  []int // in the mesh's row-major order
	Mesh   []int // the sizes of its axes; none for one unit
	Axes   []int // and their names, as package tenon numbers them
}

// ID stands for a place where values lie.
type ID uint32

const (
	// Anywhere is the place of what goes where it is needed: single numbers, and all that is made of those alone.
	Anywhere ID = iota
	// Host is the CPU.
	Host
	firstRemote
)

// registry only grows, and has one entry for equal devices.
var registry struct {
	sync.RWMutex
	devices []*Device
}

// Register returns the ID of d.
func Register(d Device) ID {
	registry.Lock()
	defer registry.Unlock()
	index := slices.IndexFunc(registry.devices, func(known *Device) bool {
		return known.Name == d.Name && known.Driver == d.Driver && slices.Equal(known.Units, d.Units)
	})
	if index < 0 {
		index, registry.devices = len(registry.devices), append(registry.devices, &d)
	}
	return firstRemote + ID(index)
}

// Remote reports whether id came from Register.
func (id ID) Remote() bool { return id >= firstRemote }

// Device describes the place. The CPU has only a name.
func (id ID) Device() *Device {
	if !id.Remote() {
		return &Device{Name: "cpu"}
	}
	registry.RLock()
	defer registry.RUnlock()
	return registry.devices[id-firstRemote]
}

func (id ID) String() string { return id.Device().Name }

// Ref is an ID in a form that users cannot make up. Its zero value is the CPU.
type Ref struct{ remote ID }

// Ref returns the public form of id.
func (id ID) Ref() Ref {
	if !id.Remote() {
		return Ref{}
	}
	return Ref{id}
}

// ID returns Host or a remote place.
func (r Ref) ID() ID { return max(r.remote, Host) }

package pjrttest

import (
	"io"
	"sync/atomic"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/runtime/device"
)

// A Meter is a device that counts what is asked of it, and computes nothing: every result is zeros.
type Meter struct {
	Device tenon.Device

	Programs             atomic.Int64 // compiled
	Uploaded, Downloaded atomic.Int64 // bytes
	Overwritten          atomic.Int64 // arguments that a program was free to update in place

	compiler *device.Device
}

// NewMeter returns a meter that has a device compile its programs, so that a model with several can be
// compiled for hardware that is not there. Given the CPU it needs no plugin, and only writes their StableHLO.
func NewMeter(compiler tenon.Device) *Meter {
	m := &Meter{compiler: device.Ref(compiler).ID().Device()}
	id := device.Register(device.Device{Name: "meter", Driver: meterDriver{m}, Units: []int{0}})
	m.Device = tenon.Device(id.Ref())
	return m
}

// meterDriver is also each of its own shards and executables.
type meterDriver struct{ *Meter }

func (m meterDriver) Upload(_ int, _ dtype.DType, _ []int, data []byte) (device.Shard, error) {
	m.Uploaded.Add(int64(len(data)))
	return m, nil
}

func (m meterDriver) Download(_ dtype.DType, _ []int, into []byte) error {
	m.Downloaded.Add(int64(len(into)))
	clear(into)
	return nil
}

func (meterDriver) Free() {}

func (m meterDriver) Compile(module device.Module, _ []int) (device.Executable, error) {
	m.Programs.Add(1)
	if m.compiler.Driver == nil {
		return m, module.WriteStableHLO(io.Discard)
	}
	_, err := m.compiler.Driver.Compile(module, m.compiler.Units)
	return m, err
}

func (m meterDriver) Run(args [][]device.Shard, results int, kept []int) ([][]device.Shard, error) {
	m.Overwritten.Add(int64(len(args[0]) - len(kept)))
	shards := make([]device.Shard, results)
	for i := range shards {
		shards[i] = m
	}
	return [][]device.Shard{shards}, nil
}

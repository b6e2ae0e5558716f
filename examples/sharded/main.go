// Command sharded trains one network on a mesh of four devices in three ways, and on the CPU.
// The training step is the same code each time, and only the placing of its tensors differs.
//
//	pip install xla-cpu-pjrt
//	go run ./examples/sharded
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/pjrt"
)

// The axes of the mesh.
var overData, overModel = tenon.Name("data"), tenon.Name("model")

const deviceCount = 4

func main() {
	path := flag.String("plugin", "", "the PJRT plugin (default: the first that is found)")
	steps := flag.Int("steps", 200, "of training")
	flag.Parse()
	devices, err := loadDevices(*path)
	if err == nil {
		err = compare(context.Background(), os.Stdout, devices, *steps)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func loadDevices(path string) ([]tenon.Device, error) {
	if found := pjrt.Find(); path == "" && len(found) > 0 {
		path = found[0]
	} else if path == "" {
		return nil, errors.New("found no PJRT plugin; try pip install xla-cpu-pjrt")
	}
	var options pjrt.Options
	if strings.Contains(filepath.Base(path), "cpu") {
		options.Client = map[string]any{"cpu_device_count": deviceCount}
	}
	plugin, err := pjrt.Load(path, options)
	if err != nil {
		return nil, err
	}
	if devices := plugin.Devices(); len(devices) < deviceCount {
		return nil, fmt.Errorf("this needs %d devices, and there are only %v", deviceCount, devices)
	}
	return plugin.Devices()[:deviceCount], nil
}

func compare(ctx context.Context, out io.Writer, devices []tenon.Device, steps int) error {
	model, batch := newProblem()
	if err := report(ctx, out, "one CPU", model, batch, steps); err != nil {
		return err
	}
	for _, plan := range []struct {
		name        string
		data, model int
	}{{"data-parallel", 4, 1}, {"tensor-parallel", 1, 4}, {"both", 2, 2}} {
		mesh, err := tenon.NewMesh(devices, overData.Of(plan.data), overModel.Of(plan.model))
		if err != nil {
			return err
		}
		if err := report(ctx, out, plan.name, model.on(mesh), batch.on(mesh), steps); err != nil {
			return err
		}
	}
	return nil
}

// on gives each device some of the hidden units. XLA adds up their contributions to the output.
func (n Network) on(mesh tenon.Device) Network {
	return Network{n.Up.To(mesh).Shard(Hidden, overModel), n.Down.To(mesh).Shard(Hidden, overModel)}
}

// on gives each device some of the examples. XLA adds up their gradients.
func (b Batch) on(mesh tenon.Device) Batch {
	return Batch{b.X.To(mesh).Shard(Example, overData), b.Y.To(mesh).Shard(Example, overData)}
}

func report(ctx context.Context, out io.Writer, name string, model Network, batch Batch, steps int) error {
	model, loss, err := train(ctx, model, batch, steps)
	if err == nil {
		_, err = fmt.Fprintf(out, "%-15s  loss %.4f  %v on %v\n", name, loss, model.Up.Shape(), model.Up.Device())
	}
	return err
}

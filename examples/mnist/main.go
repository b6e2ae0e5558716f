// Command mnist trains a convolutional network on Fashion-MNIST, or on any images in the IDX format.
//
//	go run ./examples/mnist [-data FOLDER] [-out FOLDER] [-epochs N]
//
// It writes checkpoint.safetensors and loss.png. However it is stopped, running it again goes on from
// the checkpoint, to the same bits as if it had not been.
//
// Under Open MPI the ranks divide each batch between them, and rank 0 alone writes:
//
//	go build ./examples/mnist && mpirun -n 2 --bind-to none ./mnist
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/checkpoint"
	"github.com/tenon-ml/tenon/examples/internal/plot"
	"github.com/tenon-ml/tenon/mpi"
)

const mostEpochs = 1000

type options struct {
	Settings
	data, out string
	onnx      string
	saveEvery int
}

func defaults() options {
	return options{
		Settings:  Settings{Epochs: 2, Batch: 100, Rate: 3e-3, Seed: 1},
		data:      "/usr/share/datasets/fashion-mnist",
		out:       "mnist-run",
		saveEvery: 200,
	}
}

func main() {
	o := defaults()
	flag.StringVar(&o.data, "data", o.data, "the `folder` of the four IDX files, gzipped or not")
	flag.StringVar(&o.out, "out", o.out, "the `folder` for the checkpoint and the plot")
	flag.StringVar(&o.onnx, "onnx", "", "export the trained model to this ONNX `file`")
	flag.IntVar(&o.Epochs, "epochs", o.Epochs, "passes over the training images")
	flag.IntVar(&o.Batch, "batch", o.Batch, "images in a step")
	flag.Float64Var(&o.Rate, "rate", o.Rate, "the highest learning rate")
	flag.Uint64Var(&o.Seed, "seed", o.Seed, "the seed of the weights, the order and the dropout")
	flag.IntVar(&o.saveEvery, "save-every", o.saveEvery, "`steps` between checkpoints")
	flag.Parse()
	if flag.NArg() > 0 || min(o.Epochs, o.Batch, o.saveEvery) < 1 || o.Epochs > mostEpochs || !(o.Rate > 0) {
		fmt.Fprintf(os.Stderr, "mnist takes only flags, with positive numbers and at most %d epochs\n", mostEpochs)
		flag.Usage()
		os.Exit(2)
	}
	if err := runAsRank(o); err != nil {
		fmt.Fprintln(os.Stderr, "mnist:", err)
		os.Exit(1)
	}
}

// runAsRank is the only rank, unless mpirun started it.
func runAsRank(o options) error {
	world, err := mpi.Init()
	if err != nil {
		return err
	}
	progress := io.Discard
	if world.Rank() == 0 {
		progress = os.Stderr
	}
	score, err := run(context.Background(), world, o, progress)
	if err == nil && world.Rank() == 0 {
		fmt.Printf("test accuracy %.2f%%; the model and the loss curve are in %s\n", 100*score, o.out)
	}
	return errors.Join(err, world.Close())
}

// run trains, or finishes training, and on rank 0 returns the accuracy on the test images.
func run(ctx context.Context, world *mpi.World, o options, progress io.Writer) (float64, error) {
	training, err := readDataset(o.data, "train")
	if err != nil {
		return 0, err
	}
	test, err := readDataset(o.data, "t10k")
	if err != nil {
		return 0, err
	}
	if test.Images.Shape().Remove(Batch) != training.Images.Shape().Remove(Batch) {
		return 0, fmt.Errorf("the training images are %v, but the test images %v",
			training.Images.Shape(), test.Images.Shape())
	}
	state, err := train(ctx, world, o, training, progress)
	if err != nil || world.Rank() != 0 {
		return 0, err
	}
	losses, err := tenon.Data[float32](state.Losses)
	if err != nil {
		return 0, err
	}
	if err := plot.Losses(filepath.Join(o.out, "loss.png"), losses); err != nil {
		return 0, err
	}
	if o.onnx != "" {
		if err := state.Model.export(ctx, o.onnx, test.Images); err != nil {
			return 0, err
		}
	}
	return accuracy(ctx, state.Model, test)
}

func train(ctx context.Context, world *mpi.World, o options, data dataset, progress io.Writer) (State, error) {
	if o.Batch%world.Size() != 0 {
		return State{}, fmt.Errorf("%d ranks cannot divide a batch of %d equally", world.Size(), o.Batch)
	}
	path := filepath.Join(o.out, "checkpoint.safetensors")
	state, err := startOrResume(path, o.Settings, data)
	if err != nil {
		return state, err
	}
	// A rank on another machine has no checkpoint.
	state, err = mpi.Broadcast(ctx, world, state, 0)
	if err != nil {
		return state, err
	}
	done, err := tenon.Item[int](state.Adam.Steps)
	if err != nil {
		return state, err
	}
	if done > 0 {
		fmt.Fprintf(progress, "going on from step %d in %s\n", done, path)
	}
	step, steps := newStep(world, o.Settings, data), state.Losses.Size(0)
	bar := progressbar.NewOptions(max(steps-done, 1),
		progressbar.OptionSetWriter(progress), progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(30), progressbar.OptionThrottle(200*time.Millisecond))
	defer fmt.Fprintln(progress)
	for done < steps {
		state, err = step(ctx, tenon.Donate(state))
		if err != nil {
			return state, err
		}
		done++
		if world.Rank() == 0 && (done%o.saveEvery == 0 || done == steps) {
			if err := checkpoint.Save(ctx, path, state); err != nil {
				return state, err
			}
		}
		if done%20 == 0 {
			bar.Describe(fmt.Sprintf("loss %.3f", state.Losses.Slice(0, done-20, done).Mean()))
		}
		_ = bar.Add(1) // a bar that cannot be drawn is no reason to stop
	}
	return state, nil
}

func startOrResume(path string, settings Settings, data dataset) (State, error) {
	if settings.Batch > data.size() {
		return State{}, fmt.Errorf("a batch of %d is more than the %d training images", settings.Batch, data.size())
	}
	highest, err := tenon.Item[int](data.Labels.Max())
	if err != nil {
		return State{}, err
	}
	state := newState(settings, data, highest+1)
	switch err := checkpoint.Load(path, &state); {
	case errors.Is(err, fs.ErrNotExist):
		return state, os.MkdirAll(filepath.Dir(path), 0o777)
	case errors.Is(err, tenon.ErrTree):
		return state, fmt.Errorf("%w; it is of other settings or data, so give another -out", err)
	case err != nil:
		return state, err
	case state.Settings != settings:
		return state, fmt.Errorf("%s is of a run with the settings %+v; give those or another -out",
			path, state.Settings)
	}
	return state, nil
}

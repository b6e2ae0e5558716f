// Package lora holds low-rank adapters, and reads and writes them as PEFT does.
//
// To run one, [Load] it and pass it as the Adapter among a model's options.
// To train one, ask the model for a new one, and differentiate by it:
//
//	adapter, err := model.NewAdapter(&rng, lora.Config{Rank: 8, Alpha: 16})
//	loss, grads := tenon.Grad(func(a lora.Adapter) tenon.Tensor { return model.Loss(a, batch, nil) }, adapter)
//	err = adapter.Save(ctx, "adapter")
package lora

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/internal/base/atomicfile"
	"github.com/tenon-ml/tenon/pytorch"
	"github.com/tenon-ml/tenon/safetensors"
)

const (
	configFile     = "adapter_config.json"
	weightsFile    = "adapter_model.safetensors"
	oldWeightsFile = "adapter_model.bin"

	// storedPrefix is the path from PEFT's wrapper to the model.
	storedPrefix = "base_model.model."
)

// An Adapter holds low-rank updates for a model's weights. It is a tree (see [tenon.Leaves]), so it can be
// differentiated, optimised and checkpointed. The zero value changes nothing.
type Adapter struct {
	Config Config

	// Weights are F32, and have PEFT's names without the prefix "base_model.model.",
	// such as "model.layers.0.self_attn.q_proj.lora_A.weight" or "classifier.bias".
	Weights map[string]tenon.Tensor
}

// Options adjust [Load]. The zero value is ready to use.
type Options struct {
	// Progress, if not nil, receives a progress bar for each large download.
	Progress io.Writer
}

// Load reads an adapter from a folder or from the Hugging Face Hub.
// A setting that is not supported is refused, with an error that names it and matches [errors.ErrUnsupported].
func Load(ctx context.Context, name string, opts Options) (Adapter, error) {
	a, err := load(ctx, name, opts.Progress)
	if err != nil {
		return Adapter{}, fmt.Errorf("adapter: %w", err)
	}
	return a, nil
}

func load(ctx context.Context, name string, progress io.Writer) (a Adapter, err error) {
	files, err := hub.Open(ctx, name, hub.Options{Progress: progress})
	if err != nil {
		return a, err
	}
	path, err := files.Path(ctx, configFile)
	if err != nil {
		return a, err
	}
	a.Config, err = readConfig(path)
	if err != nil {
		return a, err
	}
	file, names, err := openWeights(ctx, files)
	if err != nil {
		return a, err
	}
	defer file.Close()
	if len(names) == 0 {
		return a, fmt.Errorf("%s has no tensors", name)
	}
	a.Weights = map[string]tenon.Tensor{}
	for _, stored := range names {
		t, err := file.Tensor(stored)
		if err != nil {
			return a, err
		}
		own, found := strings.CutPrefix(stored, storedPrefix)
		if !found {
			return a, fmt.Errorf("the name of tensor %.200q does not begin with %q", stored, storedPrefix)
		}
		if !t.DType().IsFloat() {
			return a, fmt.Errorf("tensor %.200q is %v, not a float: %w", stored, t.DType(), errors.ErrUnsupported)
		}
		a.Weights[own] = t.Cast(tenon.F32)
	}
	return a, tenon.Eval(ctx, a.Weights)
}

type tensorFile interface {
	Tensor(name string) (tenon.Tensor, error)
	Close()
}

func openWeights(ctx context.Context, files *hub.Model) (_ tensorFile, names []string, _ error) {
	path, err := files.Path(ctx, weightsFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, hub.ErrOffline) {
		if old, oldErr := files.Path(ctx, oldWeightsFile); oldErr == nil {
			return openOldWeights(old)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := safetensors.Open(path)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range file.Entries() {
		names = append(names, entry.Name)
	}
	return file, names, nil
}

func openOldWeights(path string) (_ tensorFile, names []string, _ error) {
	file, err := pytorch.Open(path)
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range file.Entries() {
		names = append(names, entry.Name)
	}
	return file, names, nil
}

// Save writes adapter_config.json and adapter_model.safetensors in a folder, which it makes if need be.
func (a Adapter) Save(ctx context.Context, folder string) error {
	if len(a.Weights) == 0 {
		return fmt.Errorf("the adapter has no weights: %w", tenon.ErrValue)
	}
	config, err := a.Config.marshal()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	stored := map[string]tenon.Tensor{}
	for name, t := range a.Weights {
		stored[storedPrefix+name] = t
	}
	options := safetensors.SaveOptions{Metadata: map[string]string{"format": "pt"}}
	if err := safetensors.Save(ctx, filepath.Join(folder, weightsFile), stored, options); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(folder, configFile), func(w io.Writer) error {
		_, err := w.Write(config)
		return err
	})
}

// Package wire is how the benchmark talks to a contender's process: one line of JSON
// for each request and reply, with arrays in files. peers/worker.py is its Python half.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"
)

// Task is a workload for a contender to make ready.
type Task struct {
	Program   string `json:"program"`
	Inputs    []File `json:"inputs,omitempty"`    // passed to every call
	Constants []File `json:"constants,omitempty"` // known beforehand, so they may be packed
	Model     string `json:"model,omitempty"`     // a model's file, or a folder with config.json and its weights
	Varies    bool   `json:"varies,omitempty"`    // requests will give sizes
	ONNX      string `json:"onnx,omitempty"`      // the program in ONNX's text syntax, if no peer has it by name
	Precision uint8  `json:"precision,omitempty"` // Tenon's alone: the peers go by the program's name
	Folder    string `json:"folder"`              // for the results
}

// Request either loads a task, or times a variant of the last one loaded.
type Request struct {
	Load    *Task         `json:"load,omitempty"`
	Variant string        `json:"variant"`
	Span    time.Duration `json:"nanoseconds"`
	Sizes   []int         `json:"sizes,omitempty"` // in place of Span: one call at each size of the inputs' last axes
}

// Reply answers a request. A process also sends one as it starts, with its version.
type Reply struct {
	Version string            `json:"version"`
	Results map[string][]File `json:"results"` // of each variant; none if the contender lacks the program
	Seconds float64           `json:"seconds"` // of one call
	Error   string            `json:"error"`
}

// Variant is one way to run a task. Where a library has several, the fastest counts.
type Variant struct {
	Call    func() error
	Results func() ([]Array, error)
	AtSize  func(size int) (call func() error, err error) // if the task varies
}

// Loader makes a task ready, and returns its variants by name.
type Loader func(task Task, inputs, constants []Array) (map[string]Variant, error)

// Serve answers requests until there are no more.
func Serve(requests io.Reader, replies io.Writer, version string, load Loader) error {
	decoder, encoder := json.NewDecoder(requests), json.NewEncoder(replies)
	var variants map[string]Variant
	for reply := (Reply{Version: version}); ; {
		if err := encoder.Encode(reply); err != nil {
			return err
		}
		var request Request
		err := decoder.Decode(&request)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply = Reply{}
		if request.Load != nil {
			variants, err = loadTask(*request.Load, load)
			if err == nil {
				reply.Results, err = writeResults(request.Load.Folder, variants)
			}
		} else if variant, ok := variants[request.Variant]; ok && request.Sizes != nil {
			reply.Seconds, err = timeSizes(variant, request.Sizes)
		} else if ok {
			reply.Seconds, err = Time(variant.Call, request.Span)
		} else {
			err = fmt.Errorf("no variant %q is loaded", request.Variant)
		}
		if err != nil {
			reply.Error = err.Error()
		}
	}
}

func loadTask(task Task, load Loader) (map[string]Variant, error) {
	inputs, err := ReadAll(task.Inputs)
	if err != nil {
		return nil, err
	}
	constants, err := ReadAll(task.Constants)
	if err != nil {
		return nil, err
	}
	return load(task, inputs, constants)
}

func writeResults(folder string, variants map[string]Variant) (map[string][]File, error) {
	files := map[string][]File{}
	for name, variant := range variants {
		// The results to check are a later call's, which reuses memory as the timed ones do.
		if err := variant.Call(); err != nil {
			return nil, err
		}
		results, err := variant.Results()
		if err != nil {
			return nil, err
		}
		files[name], err = WriteAll(filepath.Join(folder, name), results)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

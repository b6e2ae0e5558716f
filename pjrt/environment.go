package pjrt

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// This file makes a plugin's options of the environment variables that JAX has for them.

const (
	mostCPUDevices = 1024

	// onDemandFraction bounds a pool that grows as it is needed. XLA's own bound would leave a quarter of
	// the memory unused, and the rest of it here is for what cuBLAS, cuDNN and NCCL allocate themselves.
	onDemandFraction = 0.9

	fractionVariable      = "XLA_CLIENT_MEM_FRACTION"
	olderFractionVariable = "XLA_PYTHON_CLIENT_MEM_FRACTION"
	optionsVariable       = "JAX_PJRT_CLIENT_CREATE_OPTIONS"
)

// A variable sets one option. The error of its parser says what it takes.
type variable struct {
	name, option string
	parse        func(text string) (any, error)
}

var gpuVariables = []variable{
	{"XLA_PYTHON_CLIENT_PREALLOCATE", "preallocate", parseSwitch},
	{fractionVariable, "memory_fraction", parseFraction},
	{olderFractionVariable, "memory_fraction", parseFraction},
	{"XLA_PYTHON_CLIENT_ALLOCATOR", "allocator", parseAllocator},
	{"XLA_PYTHON_CLIENT_COLLECTIVE_MEM_SIZE_MB", "collective_memory_size", parseMebibytes},
	{"XLA_PYTHON_CLIENT_ABORT_COLLECTIVES_ON_FAILURE", "abort_collectives_on_failure", parseSwitch},
	{"XLA_PYTHON_CLIENT_USE_TFRT_GPU_CLIENT", "use_tfrt_gpu_client", parseSwitch},
}

// clientOptions returns the caller's own options, over those of the environment, over Tenon's defaults.
func clientOptions(platform string, isGPU bool, own map[string]any) (map[string]any, error) {
	options := map[string]any{}
	if isGPU {
		if err := readGPUVariables(options, platform); err != nil {
			return nil, err
		}
	}
	if listed := os.Getenv(optionsVariable); listed != "" && platform != xlaCPU {
		for pair := range strings.SplitSeq(listed, ";") {
			name, value, ok := strings.Cut(pair, ":")
			if !ok {
				return nil, fmt.Errorf("%s must be like name:value;name:value, not %q", optionsVariable, listed)
			}
			options[name] = value
		}
	}
	maps.Copy(options, own)
	if isGPU && options["preallocate"] == nil {
		options["preallocate"] = false
	}
	if isGPU && options["preallocate"] == false && options["memory_fraction"] == nil {
		options["memory_fraction"] = onDemandFraction
	}
	// The CPU plugin does not check its one option, and ends the process over a bad one.
	if given, ok := options["cpu_device_count"]; ok {
		if count, _ := given.(int); count < 1 || count > mostCPUDevices {
			return nil, fmt.Errorf("cpu_device_count must be an int from 1 to %d, not %#v", mostCPUDevices, given)
		}
	}
	return options, nil
}

func readGPUVariables(options map[string]any, platform string) error {
	if os.Getenv(fractionVariable) != "" && os.Getenv(olderFractionVariable) != "" {
		return fmt.Errorf("%s and %s are both set; keep only the first", fractionVariable, olderFractionVariable)
	}
	visible := variable{"JAX_CUDA_VISIBLE_DEVICES", "visible_devices", parseDevices}
	if platform == rocm {
		visible.name = "JAX_ROCM_VISIBLE_DEVICES"
	}
	for _, v := range append(slices.Clip(gpuVariables), visible) {
		text := strings.TrimSpace(os.Getenv(v.name))
		if text == "" {
			continue
		}
		value, err := v.parse(text)
		if err != nil {
			return fmt.Errorf("%s must be %w, not %q", v.name, err, text)
		}
		if value != nil {
			options[v.option] = value
		}
	}
	return nil
}

func parseSwitch(text string) (any, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return nil, errors.New("true, false, 1 or 0")
	}
	return on, nil
}

func parseFraction(text string) (any, error) {
	most := 1.0
	if unified, _ := strconv.ParseBool(os.Getenv("TF_FORCE_UNIFIED_MEMORY")); unified {
		most = math.MaxFloat32 // XLA then spills into the CPU's memory
	}
	fraction, err := strconv.ParseFloat(text, 64)
	if err == nil && fraction > 0 && fraction <= most {
		return fraction, nil
	}
	return nil, errors.New("a number above 0 and up to 1, such as 0.5")
}

func parseAllocator(text string) (any, error) {
	allocators := []string{"default", "bfc", "cuda_async", "platform", "vmm", "address"}
	name := strings.ToLower(text)
	if !slices.Contains(allocators, name) {
		return nil, errors.New("one of " + strings.Join(allocators, ", "))
	}
	return name, nil
}

func parseMebibytes(text string) (any, error) {
	count, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return nil, errors.New("a whole number of MiB")
	}
	return int(count << 20), nil
}

// parseDevices returns nil for all the devices.
func parseDevices(text string) (any, error) {
	if text == "all" {
		return nil, nil
	}
	var numbers []int
	for word := range strings.SplitSeq(text, ",") {
		number, err := strconv.ParseUint(strings.TrimSpace(word), 10, 16)
		if err != nil {
			return nil, errors.New("all, or the numbers of devices, such as 0,2")
		}
		numbers = append(numbers, int(number))
	}
	return numbers, nil
}

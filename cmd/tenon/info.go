package main

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/klauspost/cpuid/v2"
	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// notableFeatures are those that matter to tensor code.
var notableFeatures = []cpuid.FeatureID{
	cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.AVXVNNI, cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL,
	cpuid.AVX512VNNI, cpuid.AVX512BF16, cpuid.AVX512FP16, cpuid.AMXBF16, cpuid.AMXINT8,
	cpuid.ASIMD, cpuid.ASIMDHP, cpuid.ASIMDDP, cpuid.SVE,
}

func infoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "info",
		Short: "Show the processor, the back end in use and why, the threads and the devices",
		Args:  cobra.NoArgs,
		RunE:  action(info),
	}
}

func info(cmd *cobra.Command, _ []string) error {
	backend, err := engine.Current()
	if err != nil {
		return err
	}
	var features []string
	for _, feature := range notableFeatures {
		if cpuid.CPU.Has(feature) {
			features = append(features, strings.ToLower(feature.String()))
		}
	}
	usable := slices.DeleteFunc(slices.Clone(engine.Names), func(name string) bool {
		_, err := engine.Open(name)
		return err != nil
	})
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "processor\t%s\n", cmp.Or(printable(cpuid.CPU.BrandName), "unknown"))
	fmt.Fprintf(table, "features\t%s\n", cmp.Or(strings.Join(features, " "), "none"))
	fmt.Fprintf(table, "system\t%s/%s, %s\n", runtime.GOOS, runtime.GOARCH, runtime.Version())
	fmt.Fprintf(table, "back end\t%s (%s)\n", backend.Name(), backend.Reason)
	fmt.Fprintf(table, "can run\t%s\n", strings.Join(usable, " "))
	fmt.Fprintf(table, "threads\t%d\n", runtime.GOMAXPROCS(0))
	fmt.Fprintf(table, "memory\t%s\n", memory.Format(memory.Limit()))
	listDevices(table)
	return table.Flush()
}

package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/pjrt"
)

const deviceFlag = "device"

// withDevice gives a subcommand the flag that deviceOptions reads.
func withDevice(cmd *cobra.Command) *cobra.Command {
	const usage = "compute on `DEVICE`: one that \"tenon info\" lists, or the path of a PJRT plugin"
	cmd.Flags().String(deviceFlag, "cpu", usage)
	return cmd
}

func deviceOptions(cmd *cobra.Command) ([]tenon.Option, error) {
	d, err := pjrt.Open(cmd.Flag(deviceFlag).Value.String())
	return []tenon.Option{tenon.OnDevice(d)}, err
}

// listDevices adds a row for each device of the plugins that are installed, or for why one has none.
func listDevices(table io.Writer) {
	fmt.Fprintf(table, "devices\t%v\n", tenon.DefaultDevice())
	for _, path := range pjrt.Find() {
		plugin, err := pjrt.Load(path, pjrt.Options{})
		if err != nil {
			fmt.Fprintf(table, "\t%s\n", printable(err.Error()))
			continue
		}
		for _, d := range plugin.Devices() {
			fmt.Fprintf(table, "\t%v (%s)\n", d, printable(plugin.String()))
		}
	}
}

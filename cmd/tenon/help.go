package main

import (
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/onnx"
)

// version is the module's, which the go command takes from the tag or the commit.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

// addHelp adds the subcommands help and completion. Cobra's own answer wrong usage with a status of 0.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				if _, rest, err := root.Find(args); err != nil || len(rest) > 0 {
					return fmt.Errorf("there is no help for %q", strings.Join(args, " "))
				}
				return nil
			}
		case "completion":
			cmd.Short = "Print a script that completes commands in bash, fish, powershell or zsh"
			cmd.RunE = func(*cobra.Command, []string) error {
				return errors.New("completion needs a shell: bash, fish, powershell or zsh")
			}
		default:
			addCompletions(cmd)
		}
	}
}

// addCompletions narrows what the shell offers, which is otherwise every file.
func addCompletions(cmd *cobra.Command) {
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		switch usage := strings.Fields(cmd.Use); {
		case len(args) > 0 || len(usage) == 1:
			return nil, cobra.ShellCompDirectiveNoFileComp
		case usage[1] == "M.onnx":
			return []string{"onnx"}, cobra.ShellCompDirectiveFilterFileExt
		}
		return nil, cobra.ShellCompDirectiveDefault
	}
	formats := slices.Sorted(maps.Keys(blockFormats))[1:] // the first is blank
	treatments := cobra.FixedCompletions(slices.Sorted(maps.Keys(longTexts)), cobra.ShellCompDirectiveNoFileComp)
	// These fail only for a subcommand without the flag.
	_ = cmd.RegisterFlagCompletionFunc("quantize", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("long-texts", treatments)
	_ = cmd.RegisterFlagCompletionFunc("input", completeInput)
}

// completeInput offers the names of the model's inputs, and then files.
func completeInput(_ *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 || strings.Contains(typed, "=") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	description, _ := onnx.Describe(args[0]) // a file that is no model has no inputs
	for _, port := range description.Inputs {
		if printable(port.Name) == port.Name {
			names = append(names, port.Name+"=")
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

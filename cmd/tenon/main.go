// Command tenon runs models and looks into their files. "tenon help" lists what it does.
//
// Results go to standard output, and progress and errors to standard error. The exit
// status is 0, or 1 for a failure, or 2 for wrong usage.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// gcPercent is low because the heap is mostly weights, which last and cost nothing to scan.
// At Go's default, garbage would grow as large as they are.
const gcPercent = 20

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// failure is an error from a subcommand's work. Any other is in the command line.
type failure struct{ error }

// action adapts a subcommand's work to cobra.
func action(work func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := work(cmd, args)
		if err == nil {
			return nil
		}
		if cmd.Context().Err() != nil {
			err = errors.New("interrupted")
		}
		return failure{err}
	}
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "tenon",
		Short:         "Run models, and look into their files",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, computing := range []*cobra.Command{benchCommand(), runCommand()} {
		root.AddCommand(withDevice(computing))
	}
	for _, task := range []*cobra.Command{
		answerCommand(), chatCommand(), classifyCommand(), entitiesCommand(), rerankCommand(), transcribeCommand(),
		embedCommand(), generateCommand(), serveCommand(),
	} {
		root.AddCommand(withAdapter(withDevice(task)))
	}
	root.AddCommand(explainCommand(), infoCommand(), inspectCommand(), mergeCommand())
	root.Flags().Bool("version", false, "print the version")
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addHelp(root)
	if len(args) == 0 || len(args) == 1 && args[0] == "--" {
		fmt.Fprint(stderr, root.UsageString())
		return exitUsage
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if _, failed := errors.AsType[failure](err); failed {
		fmt.Fprintln(stderr, "tenon:", printable(err.Error()))
		return exitFailure
	}
	message := strings.Join(strings.Fields(err.Error()), " ") // suggestions come on several lines
	fmt.Fprintf(stderr, "tenon: %s (see %s --help)\n", printable(message), cmd.CommandPath())
	return exitUsage
}

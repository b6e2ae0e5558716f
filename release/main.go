// Command release holds Tenon to what it has released: the exported names of its public
// packages, and the subcommands and flags of its command. The folder api records them.
// From the root of a clone:
//
//	go run -C release .          # fails on a break that CHANGELOG.md does not list
//	go run -C release . -record  # makes today's API the record, for a release
//
// The record is text, since a tag may be missing from a clone and export data cannot be reviewed.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	packagesFile = "packages.txt"
	commandFile  = "command.txt"
)

func main() {
	recording := flag.Bool("record", false, "replace the record with today's API")
	flag.Parse()
	var err error
	switch {
	case flag.NArg() > 0:
		err = errors.New("it takes no arguments")
	case *recording:
		err = record("..", "api")
	default:
		err = check("..", "api", os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// record writes the API of the module at root into folder.
func record(root, folder string) error {
	module, err := loadModule(root)
	if err != nil {
		return err
	}
	declarations := declare(module)
	if err := checkFaithful(declarations, module); err != nil {
		return err
	}
	usage, err := commandUsage(root)
	if err != nil {
		return err
	}
	return errors.Join(
		replace(filepath.Join(folder, packagesFile), declarations),
		replace(filepath.Join(folder, commandFile), usage),
	)
}

func replace(path string, contents []byte) error {
	if err := os.WriteFile(path+".new", contents, 0o666); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// check lists how the module at root differs from the record in folder.
// It fails if a difference would break a user and the changelog does not list it.
func check(root, folder string, out io.Writer) error {
	declarations, err := os.ReadFile(filepath.Join(folder, packagesFile))
	if err != nil {
		return err
	}
	releasedUsage, err := os.ReadFile(filepath.Join(folder, commandFile))
	if err != nil {
		return err
	}
	module, err := loadModule(root)
	if err != nil {
		return err
	}
	changes, err := comparePackages(declarations, module)
	if err != nil {
		return err
	}
	usage, err := commandUsage(root)
	if err != nil {
		return err
	}
	changes.Changes = slices.Concat(changes.Changes, compareUsage(releasedUsage, usage))
	if err := changes.Text(out); err != nil {
		return err
	}
	unlisted, err := unlistedBreaks(root, module.Path, changes.Changes)
	if err != nil || len(unlisted) == 0 {
		return err
	}
	slices.Sort(unlisted)
	return fmt.Errorf("undo each break, or give its name and upgrade step under Unreleased in %s: `%s`",
		changelogFile, strings.Join(slices.Compact(unlisted), "`, `"))
}

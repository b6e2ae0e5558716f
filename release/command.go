package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

var (
	subcommandList = regexp.MustCompile(`(?m)^Available Commands:\n((?:  .*\n)+)`)
	flagList       = regexp.MustCompile(`(?ms)^(?:Global )?Flags:\n(.*?)(?:\n\n|\z)`)
	flagLine       = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
)

// commandUsage builds the command of the module at root, and lists from its help each subcommand and flag on a line.
func commandUsage(root string) ([]byte, error) {
	folder, err := os.MkdirTemp("", "tenon")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	binary := filepath.Join(folder, "tenon.exe") // Windows needs the ending
	build := exec.Command("go", "build", "-C", root, "-o", binary, "./cmd/tenon")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the command: %w\n%s", err, output)
	}
	lines, err := usageBelow(binary, nil)
	slices.Sort(lines)
	return []byte(strings.Join(lines, "\n") + "\n"), err
}

func usageBelow(binary string, path []string) ([]string, error) {
	name := strings.Join(slices.Concat([]string{"tenon"}, path), " ")
	help, err := exec.Command(binary, slices.Concat(path, []string{"--help"})...).Output()
	if err != nil {
		return nil, fmt.Errorf("%s --help: %w", name, err)
	}
	lines := []string{name}
	for _, list := range flagList.FindAllStringSubmatch(string(help), -1) {
		for _, flag := range flagLine.FindAllStringSubmatch(list[1], -1) {
			value := ""
			if flag[3] != "" {
				value = " VALUE"
			}
			for _, spelling := range flag[1:3] {
				if spelling != "" {
					lines = append(lines, name+" "+spelling+value)
				}
			}
		}
	}
	if len(lines) == 1 {
		return nil, fmt.Errorf("%s --help lists no flags, not even its own:\n%s", name, help)
	}
	for _, list := range subcommandList.FindAllStringSubmatch(string(help), -1) {
		for line := range strings.Lines(list[1]) {
			below, err := usageBelow(binary, slices.Concat(path, strings.Fields(line)[:1]))
			if err != nil {
				return nil, err
			}
			lines = append(lines, below...)
		}
	}
	return lines, nil
}

func compareUsage(released, current []byte) (changes []apidiff.Change) {
	lines := func(text []byte) []string {
		return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	}
	before, after := lines(released), lines(current)
	for _, line := range before {
		command, _, isFlag := strings.Cut(line, " -")
		if isFlag && !slices.Contains(after, command) {
			continue // it went with its subcommand
		}
		if !slices.Contains(after, line) {
			changes = append(changes, apidiff.Change{Message: line + ": removed"})
		}
	}
	for _, line := range after {
		if !slices.Contains(before, line) {
			changes = append(changes, apidiff.Change{Message: line + ": added", Compatible: true})
		}
	}
	return changes
}

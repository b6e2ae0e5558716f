package main

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/exp/apidiff"
)

const changelogFile = "CHANGELOG.md"

var (
	unreleasedSection = regexp.MustCompile(`(?ms)^## Unreleased\s*$(.*?)(?:^##? |\z)`)
	codeSpan          = regexp.MustCompile("`([^`]+)`")

	// What a name may have around it: the brackets of (*Func[T]).Call, a call's arguments, a flag's VALUE.
	receiver  = regexp.MustCompile(`\(\*([^()]*)\)\.`)
	trimmings = regexp.MustCompile(`\[[^\[\]]*\]|\(.*\)$| [A-Z]+$`)
)

// unlistedBreaks names each thing that changes break, unless the changelog at root names it under Unreleased.
func unlistedBreaks(root, modulePath string, changes []apidiff.Change) ([]string, error) {
	changelog, err := os.ReadFile(filepath.Join(root, changelogFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listed := unreleasedNames(string(changelog))
	var unlisted []string
	for _, change := range changes {
		name := brokenName(change)
		if !change.Compatible && !listed[name] && !listed[path.Base(modulePath)+"."+name] {
			unlisted = append(unlisted, name)
		}
	}
	return unlisted, nil
}

// unreleasedNames returns what the section Unreleased writes as code.
func unreleasedNames(changelog string) map[string]bool {
	names := map[string]bool{}
	for _, section := range unreleasedSection.FindAllStringSubmatch(changelog, -1) {
		for _, span := range codeSpan.FindAllStringSubmatch(section[1], -1) {
			names[bareName(span[1])] = true
		}
	}
	return names
}

// brokenName turns the subject of a message, such as "./models/lm.(*Model).Close: removed", into lm.Model.Close.
func brokenName(change apidiff.Change) string {
	subject, _, _ := strings.Cut(change.Message, ": ")
	subject, _, _ = strings.Cut(subject, ", method set of ")
	if importPath, ok := strings.CutPrefix(subject, "package "); ok {
		return importPath
	}
	return path.Base(bareName(subject))
}

func bareName(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	return trimmings.ReplaceAllString(receiver.ReplaceAllString(text, "$1."), "")
}

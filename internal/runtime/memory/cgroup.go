package memory

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupLimit returns the lowest memory limit on this process's control group and those
// above it, in either version of the interface. system is the root of the file system.
func cgroupLimit(system fs.FS) uint64 {
	limit := uint64(math.MaxUint64)
	groups, _ := fs.ReadFile(system, "proc/self/cgroup")
	mounts, _ := fs.ReadFile(system, "proc/self/mountinfo")
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, group, _ := strings.Cut(line, ":")
		var files []string
		if controllers == "" {
			files = limitFiles(string(mounts), "cgroup2", group, "memory.max")
		} else if slices.Contains(strings.Split(controllers, ","), "memory") {
			files = limitFiles(string(mounts), "cgroup", group, "memory.limit_in_bytes")
		}
		for _, file := range files {
			text, _ := fs.ReadFile(system, strings.TrimPrefix(file, "/"))
			if size, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
				limit = min(limit, size)
			}
		}
	}
	return limit
}

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// limitFiles returns the named file of a group and of its ancestors, in each mount of a kind of file system.
func limitFiles(mounts, kind, group, name string) (files []string) {
	for line := range strings.Lines(mounts) {
		where, what, _ := strings.Cut(line, " - ")
		fields := strings.Fields(where)
		if len(fields) < 5 || !strings.HasPrefix(what, kind+" ") {
			continue
		}
		// A container's mount shows only the groups beneath its root.
		root, mountPoint := unescapeMount.Replace(fields[3]), unescapeMount.Replace(fields[4])
		inside, beneath := strings.CutPrefix(group+"/", strings.TrimSuffix(root, "/")+"/")
		if !beneath {
			continue
		}
		for folder := path.Clean("/" + inside); ; folder = path.Dir(folder) {
			files = append(files, path.Join(mountPoint, folder, name))
			if folder == "/" {
				break
			}
		}
	}
	return files
}

package memory

import (
	"math"
	"testing"
	"testing/fstest"
)

// The layouts are those of cgroups(7) and proc_pid_mountinfo(5).
func TestCgroupLimit(t *testing.T) {
	const (
		unified = "29 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
		hybrid  = "30 29 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n31 29 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
		docker  = `31 29 0:28 /docker/1f /my\040groups ro master:9 - cgroup cgroup rw,cpu,memory` + "\n"
	)
	for name, c := range map[string]struct {
		groups, mounts string
		files          map[string]string
		want           uint64
	}{
		"nothing":   {"", "", nil, math.MaxUint64},
		"unlimited": {"0::/a\n", unified, map[string]string{"sys/fs/cgroup/a/memory.max": "max\n"}, math.MaxUint64},
		"namespace": {"0::/\n", unified, map[string]string{"sys/fs/cgroup/memory.max": "100\n"}, 100},
		"nested": {"0::/a/b:c/d\n", unified, map[string]string{
			"sys/fs/cgroup/a/memory.max": "300\n", "sys/fs/cgroup/a/b:c/memory.max": "200\n",
			"sys/fs/cgroup/a/b:c/d/memory.max": "max\n", "sys/fs/cgroup/other/memory.max": "1\n",
		}, 200},
		"version 1": {"5:cpu:/other\n4:memory:/a/b\n0::/a/b\n", hybrid, map[string]string{
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n", "sys/fs/cgroup/memory/a/b/memory.limit_in_bytes": "400\n",
			"sys/fs/cgroup/memory/other/memory.limit_in_bytes": "1\n",
		}, 400},
		"mounted from its own group": {"4:cpu,memory:/docker/1f\n", docker, map[string]string{"my groups/memory.limit_in_bytes": "500\n"}, 500},
		"mounted from another group": {"4:cpu,memory:/docker/1f2\n", docker, map[string]string{"my groups/memory.limit_in_bytes": "1\n"}, math.MaxUint64},
	} {
		system := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}, "proc/self/mountinfo": {Data: []byte(c.mounts)}}
		for path, text := range c.files {
			system[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupLimit(system); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

// Package fuzztest holds what every fuzz target asks of the code that it feeds.
package fuzztest

import (
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
)

// racing is set under the race detector, which makes sync.Pool drop items at
// random. What is allocated then is a matter of luck.
var racing = func() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()

// Bounded runs read, which may allocate so many bytes in all. The fuzzer itself
// reports a panic, and an input that takes ten seconds.
func Bounded(t *testing.T, bytes int, read func()) {
	t.Helper()
	if racing {
		read()
		return
	}
	const slack = 1 << 20 // the runtime counts small objects a span at a time
	allocated := func() int {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return int(sample[0].Value.Uint64())
	}
	var used int
	for range 3 { // pools refill after a collection, and other goroutines count too
		before := allocated()
		read()
		if used = allocated() - before; used <= bytes+slack {
			return
		}
	}
	t.Fatalf("it allocated %d bytes, and the input justifies %d", used, bytes)
}

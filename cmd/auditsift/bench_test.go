package main

import (
	"io"
	"os"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// BenchmarkScan is for profiles: AUDITSIFT_TEST_LOG names a log, such as one that `task bench -- -keep` left.
func BenchmarkScan(b *testing.B) { benchmarkCommand(b, "scan", os.Getenv("AUDITSIFT_TEST_LOG")) }

func BenchmarkQuery(b *testing.B) {
	benchmarkCommand(b, "query", "-otop", "-f", os.Getenv("AUDITSIFT_TEST_LOG"))
}

func benchmarkCommand(b *testing.B, args ...string) {
	b.Helper()
	for b.Loop() {
		root := newRoot()
		root.SetArgs(args)
		root.SetOut(io.Discard)
		expect.OK(b, root.Execute())
	}
}

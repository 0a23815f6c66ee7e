package spool

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"

	"pgregory.net/rapid"
)

func TestQueuesKeepTheirMessagesWithinTheBudget(t *testing.T) {
	folder := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s := &Spool{Folder: folder, MaxMemory: rapid.Int64Range(0, 6*chunkSize).Draw(t, "memory")}
		queues, want := []*Queue{s.NewQueue(), s.NewQueue()}, make([][][]byte, 2)
		for n, size := range rapid.SliceOf(rapid.SampledFrom([]int{0, 1, 1000, chunkSize - 4, 3 * chunkSize})).Draw(t, "sizes") {
			i, message := rapid.IntRange(0, 1).Draw(t, "queue"), bytes.Repeat([]byte{byte(n)}, size)
			if err := queues[i].Add(message[:size/2], message[size/2:]); err != nil || s.memory > s.MaxMemory+2*chunkSize {
				t.Fatalf("%d bytes in memory: %v", s.memory, err)
			}
			want[i] = append(want[i], message)
		}
		for i, q := range queues {
			for n, message := range want[i] {
				if got, err := q.Next(); err != nil || !bytes.Equal(got, message) {
					t.Fatalf("message %d has %d bytes, want %d: %v", n, len(got), len(message), err)
				}
			}
			if _, err := q.Next(); !errors.Is(err, io.EOF) {
				t.Fatalf("at the end: %v", err)
			}
			q.Close()
		}
		if left, _ := os.ReadDir(folder); len(left) > 0 || s.memory != 0 || s.disk != 0 {
			t.Fatalf("left %v, %d bytes in memory and %d on disk", left, s.memory, s.disk)
		}
	})
}

func TestTheDiskLimitHolds(t *testing.T) {
	s := &Spool{Folder: t.TempDir(), MaxDisk: 2 * chunkSize}
	q := s.NewQueue()
	defer q.Close()
	if err := q.Add(make([]byte, 2*chunkSize)); err != nil || s.Failed() {
		t.Fatal(err)
	}
	if err := q.Add(make([]byte, chunkSize)); !errors.Is(err, ErrNoRoom) || !s.Failed() {
		t.Errorf("beyond the limit: %v", err)
	}
}

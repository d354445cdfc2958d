package main

import (
	"fmt"
	"log"
	"maps"
	"slices"
	"sync"
	"time"
)

// journal is where the clients note what happened to them. It is safe for concurrent use.
type journal struct {
	mutex      sync.Mutex
	starts     map[identity]time.Time
	failures   map[string]failure
	unfinished map[string]bool
}

type failure struct {
	first error
	count int
}

func newJournal() *journal {
	return &journal{starts: map[identity]time.Time{}, failures: map[string]failure{}, unfinished: map[string]bool{}}
}

func (j *journal) noteFaultStart(fault identity) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.starts[fault] = time.Now()
}

// noteError records an error that a client did not expect. It ignores nil.
func (j *journal) noteError(actor string, err error) {
	if err == nil {
		return
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	known := j.failures[actor]
	known.count++
	if known.first == nil {
		known.first = err
	}
	j.failures[actor] = known
}

// track runs work in the background. The work counts as a deviation if it fails, and until it returns.
func (j *journal) track(actor string, work func() error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.unfinished[actor] = true
	go func() {
		err := work()
		j.noteError(actor, err)
		if err == nil {
			log.Printf("%s has done its work", actor)
		}
		j.mutex.Lock()
		defer j.mutex.Unlock()
		delete(j.unfinished, actor)
	}()
}

func (j *journal) faultStarts() map[identity]time.Time {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return maps.Clone(j.starts)
}

// deviations returns a line for each way in which the clients did not do what was planned.
func (j *journal) deviations() []string {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	var lines []string
	for actor, known := range j.failures {
		lines = append(lines, fmt.Sprintf("%s: %d unexpected, the first: %v", actor, known.count, known.first))
	}
	for actor := range j.unfinished {
		lines = append(lines, actor+": did not finish its work")
	}
	slices.Sort(lines)
	return lines
}

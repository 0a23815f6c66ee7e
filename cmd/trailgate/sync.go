package main

type syncCommand struct{}

type cutoverCommand struct{}

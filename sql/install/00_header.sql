\echo Use "CREATE EXTENSION gpu_index" to load this file. \quit

\echo Use "ALTER EXTENSION gpu_index UPDATE" to load this file. \quit

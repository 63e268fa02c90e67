"""Deformable registration of vessel trees and organ surfaces."""

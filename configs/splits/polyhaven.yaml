# The Poly Haven panoramas (CC0) behind the shipped weights and the published figures, at 1k.
train:
  hdr: [abandoned_factory_canteen_01, abandoned_games_room_02, aerodynamics_workshop, aircraft_workshop_01,
    anniversary_lounge, autoshop_01, blaubeuren_night, blocky_photo_studio, blouberg_sunrise_2, brown_photostudio_01,
    brown_photostudio_02, brown_photostudio_06, brown_photostudio_07, bryanston_park_sunrise, cannon,
    christmas_photo_studio_01, christmas_photo_studio_07, circus_arena, comfy_cafe, drachenfels_cellar,
    dry_cracked_lake, empty_warehouse_01, epping_forest_01, hilly_terrain_01, kiara_1_dawn, kloofendal_overcast,
    kloppenheim_05, leadenhall_market, lebombo, modern_buildings_2, moonless_golf, mossy_forest, palermo_sidewalk,
    palermo_square, parking_garage, phalzer_forest_01, pillars, pink_sunrise, poly_haven_studio, potsdamer_platz,
    quarry_01, rainforest_trail, rogland_clear_night, rooftop_night, rooitou_park, royal_esplanade, satara_night,
    sepulchral_chapel_rotunda, shanghai_bund, shanghai_riverside, skidpan, small_hangar_01, snowy_forest_path_01,
    spruit_sunrise, st_fagans_interior, st_peters_square_night, studio_garden, studio_small_03, studio_small_05,
    studio_small_09, sunny_vondelpark, sunset_fairway, sunset_jhbcentral, table_mountain_1, urban_street_01,
    venice_sunset, vestibule, vintage_measuring_lab]
  exr: [kloofendal_48d_partly_cloudy, kloppenheim_02, ulmer_muenster, wide_street_01, wide_street_02]
test:
  hdr: [adams_place_bridge, chinese_garden, dancing_hall, forest_slope, hansaplatz, immenstadter_horn,
    industrial_sunset_02, lythwood_room, narrow_moonlit_road, pedestrian_overpass, photo_studio_01, thatch_chapel]
  exr: [old_hall]
